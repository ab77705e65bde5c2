// Drawing forms afresh without losing what the person has entered in them.

const editedControls = new WeakSet();
addEventListener("input", (event) => editedControls.add(event.target), true);

// Calls `draw`, which replaces the forms in `element`. Unsaved edits and the focus move to the new
// controls, and the controls that were left alone show their new values.
export function keepEdits(element, draw) {
  const previous = new Map(listControls(element));
  const focused = document.activeElement;
  draw();
  for (const [name, control] of listControls(element)) {
    const old = previous.get(name);
    if (editedControls.has(old)) copyEdit(old, control);
    if (old !== focused) continue;
    control.focus({ preventScroll: true });
    if (typeof old.selectionStart === "number") control.setSelectionRange(old.selectionStart, old.selectionEnd);
  }
}

// Returns each control after a name that it keeps from one drawing to the next.
function listControls(element) {
  return [...element.querySelectorAll("input, select, textarea")].map((control) => {
    const heading = control.closest(".card")?.querySelector("h2")?.textContent;
    const option = isTickable(control) ? control.value : "";
    return [JSON.stringify([heading, control.name, control.ariaLabel, option]), control];
  });
}

function isTickable(control) {
  return control.type === "checkbox" || control.type === "radio";
}

// An edit that equals the new value has been saved, and is an edit no longer.
function copyEdit(old, control) {
  const property = isTickable(control) ? "checked" : "value";
  const isOptionGone = control.options && ![...control.options].some(({ value }) => value === old.value);
  const isUntickedRadio = control.type === "radio" && !old.checked;
  if (isOptionGone || isUntickedRadio || control[property] === old[property]) return;
  control[property] = old[property];
  editedControls.add(control);
}
