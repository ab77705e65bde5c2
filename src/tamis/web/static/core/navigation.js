// Moving between pages.

// Draws the current page afresh, without loading the app again.
export function reloadPage() {
  dispatchEvent(new HashChangeEvent("hashchange"));
}

// Opens an address such as "#/history", and draws it afresh if it is already open.
export function goTo(address) {
  if ((location.hash || "#/") === address) reloadPage();
  else location.hash = address;
}

// Returns the name of the page that is open. A document counts as the page from which it was opened.
export function getPageName() {
  const name = document.querySelector("main").dataset.page;
  if (name !== "document") return name;
  return new URLSearchParams(location.hash.split("?")[1]).get("from") ?? "search";
}

export function goBack() {
  if (history.length > 1) history.back();
  else goTo("#/");
}
