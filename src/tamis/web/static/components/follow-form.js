// The form that adds feed sources: one address, or a list in OPML.

import { uploadFile } from "../core/http.js";
import { write } from "../core/outbox.js";
import { counted, field, form, h, toast } from "../dom.js";

const MAX_NAMED_SOURCES = 3;

// `onAdded` is called once a source has been added.
export function followForm(onAdded = () => {}) {
  // `source` is the request's body, or a promise of it. `control` is disabled meanwhile.
  async function follow(source, control) {
    if (control.disabled) return;
    control.disabled = true;
    try {
      const { added, notes } = await write("feed/sources", await source, { description: "a new source", isLong: true });
      const names = added.length > MAX_NAMED_SOURCES ? counted(added.length, "source") : added.join(", ");
      toast([added.length > 0 ? `Added ${names}.` : "You follow that already.", ...notes].join(" "));
      onAdded();
    } finally {
      control.disabled = false;
    }
  }

  const addressBox = h("input", {
    name: "address",
    required: true,
    maxlength: 4000,
    "aria-label": "A feed, a site or hn",
    placeholder: "A feed, a site, hn or hn:front",
  });
  const submit = (data, button) => follow({ address: data.get("address") }, button);
  const onchange = ({ target }) => follow(uploadFile(target.files[0]), target);
  return [
    form(submit, h(".row", addressBox, h("button.primary", "Follow"))),
    field("Or import your reader's list (OPML)", h("input", { type: "file", accept: ".opml,.xml", onchange })),
  ];
}
