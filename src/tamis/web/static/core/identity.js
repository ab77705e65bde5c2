// Who this tab works as: a typed name on a local server, or a link's token on a team server.
//
// Each tab keeps its own identity. The browser also remembers one, which a new tab starts with.

import { getPreference, setPreference } from "./preferences.js";

const TAB_KEY = "tamis.identity";

let identity;
setIdentity(JSON.parse(sessionStorage.getItem(TAB_KEY)) ?? getRememberedIdentity());

// Returns `{ person, token }`. Either can be empty.
export function getIdentity() {
  return identity;
}

// Changes who this tab works as. Other tabs, and writes that are already pending, keep theirs.
export function setIdentity(changes) {
  identity = { ...identity, ...changes };
  sessionStorage.setItem(TAB_KEY, JSON.stringify(identity));
}

export function getRememberedIdentity() {
  return { person: getPreference("person"), token: getPreference("token") };
}

// Makes this tab's identity the one that new tabs start with.
export function rememberIdentity() {
  setPreference("person", identity.person);
  setPreference("token", identity.token);
}
