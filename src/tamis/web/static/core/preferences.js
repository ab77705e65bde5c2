// Choices that belong to this browser rather than to the project, such as the colour theme.

export function getPreference(name) {
  return localStorage.getItem(`tamis.${name}`) ?? "";
}

export function setPreference(name, value) {
  localStorage.setItem(`tamis.${name}`, value);
}

export function applyTheme() {
  document.documentElement.dataset.theme = getPreference("theme");
}
