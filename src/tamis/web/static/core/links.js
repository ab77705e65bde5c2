// Opening a person's link, `#token=...`, without disturbing anybody else who uses this browser.

import { showNotice } from "./alerts.js";
import { retryUntilAnswered } from "./api.js";
import { BAD_LINK_STATUS, send } from "./http.js";
import { getIdentity, getRememberedIdentity, rememberIdentity, setIdentity } from "./identity.js";

// The token is in the fragment, which is the part of an address that no request carries.
const PREFIX = "#token=";

export function hasLinkInAddress() {
  return location.hash.startsWith(PREFIX);
}

// Makes this tab work as the link's owner if the link is valid, and takes the token out of the address.
export async function openLink() {
  const token = location.hash.slice(PREFIX.length);
  const owner = await findOwner(token);
  if (hasLinkInAddress()) history.replaceState(null, "", "#/");
  if (owner === null) {
    const current = await findOwner(getIdentity().token);
    if (current !== null) showNotice("link", `This link is not valid. You are still working as ${current}.`);
    return;
  }
  showNotice("link", null);
  setIdentity({ person: owner, token });
  const remembered = await findOwner(getRememberedIdentity().token);
  if (remembered === null || remembered === owner) rememberIdentity();
}

// Returns the name of the person whose token this is, or null if the server does not accept it.
async function findOwner(token) {
  // Any other character cannot be sent in a header, and is in no real token.
  if (!/^[\w-]+$/.test(token)) return null;
  try {
    const identity = { person: "", token };
    const answer = await retryUntilAnswered(async (signal) =>
      (await send("state", undefined, { identity, project: null, signal })).json());
    return answer.person;
  } catch (error) {
    if (error.status === BAD_LINK_STATUS) return null;
    throw error;
  }
}
