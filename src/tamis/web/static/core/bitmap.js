// Sets of documents as Base64 bitmaps. See web/bitmaps.py.

// Returns the ids in a bitmap, in ascending order.
export function decodeBitmap(bitmap) {
  const bytes = atob(bitmap);
  const ids = [];
  for (let id = 0; id < 8 * bytes.length; id += 1) {
    if (bytes.charCodeAt(id >> 3) & (1 << (id & 7))) ids.push(id);
  }
  return ids;
}

export function encodeBitmap(ids) {
  const lastId = ids.reduce((highest, id) => Math.max(highest, id), 0);
  const bytes = new Uint8Array((lastId >> 3) + 1);
  for (const id of ids) bytes[id >> 3] |= 1 << (id & 7);
  return btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
}
