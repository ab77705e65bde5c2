// Finding classes by a typed part of their names.

// A name with one of these words can mean the opposite of the same name without it.
const NEGATIONS = new Set([
  "not", "no", "non", "un", "never", "without", "anti", "nicht", "kein", "keine", "ohne", "pas", "sans", "niet",
  "geen", "nao", "sin", "sem", "senza", "ikke", "inte", "nie", "не", "нет", "без",
]);

// Returns a name without case, accents or separators, so that "cafe" finds "Café".
export function normaliseName(name) {
  return name.normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_.-]+/g, " ").toLowerCase().trim();
}

// Normalising thousands of names at every key would be slow.
const searchKeys = new WeakMap();

// Closes the gaps between letters, so that "wifi" finds "Wi-Fi". The codes "1.1" and "11" stay apart.
function joinWords(name) {
  return name.replace(/(?<=\p{L}) (?=\p{L})/gu, "");
}

function getSearchKeys(entry) {
  if (!searchKeys.has(entry)) {
    const name = normaliseName(entry.name);
    const title = normaliseName(entry.title ?? "");
    searchKeys.set(entry, { name, title, joined: [joinWords(name), joinWords(title)] });
  }
  return searchKeys.get(entry);
}

// Returns the classes whose names and titles contain every typed word, best first. Each gets `isExact`, and `isSafe`
// if Enter alone may choose it.
export function searchClasses(classes, typed) {
  const query = normaliseName(typed);
  const queryWords = query.split(" ");
  const joinedQuery = joinWords(query);
  const matches = [];
  for (const entry of classes) {
    const { name, title, joined } = getSearchKeys(entry);
    const both = `${name} ${title}`;
    if (!queryWords.every((word) => both.includes(word)) && !joined.some((text) => text.includes(joinedQuery))) continue;
    const isPrefix = name.startsWith(query) || title.startsWith(query);
    const isExact = entry.name === typed || (query !== "" && joined.includes(joinedQuery));
    const isSafe = isExact || (query !== "" && (isPrefix || keepsMeaning(both, queryWords)));
    const rank = [entry.name === typed, isExact, isPrefix, isSafe, true].indexOf(true);
    matches.push({ ...entry, isExact, isSafe, rank });
  }
  return matches.sort((first, second) => first.rank - second.rank);
}

// Whether the typed words start words of the name, and leave out no negation before them. So "arr" may
// choose "card arrival", but "urgent" may not choose "not urgent", nor "relevant" "irrelevant".
function keepsMeaning(name, queryWords) {
  const nameWords = name.split(/[^\p{L}\p{N}]+/u);
  const positions = queryWords.map((typed) => nameWords.findIndex((word) => word.startsWith(typed)));
  if (positions.includes(-1)) return false;
  const lastPosition = Math.max(...positions);
  return !nameWords.some((word, index) => index < lastPosition && NEGATIONS.has(word) && !positions.includes(index));
}
