// What Python put into the page. Places have `east`, `north` and `up`, in metres from the page's origin.

export const data = JSON.parse(document.getElementById("data").textContent);

export const rowsOf = (table) =>
  table.data.map((cells) => Object.fromEntries(table.columns.map((name, n) => [name, cells[n]])));

export function unpacked(base64, Kind) {
  const letters = atob(base64),
    bytes = new Uint8Array(letters.length);
  for (let n = 0; n < bytes.length; n++) bytes[n] = letters.charCodeAt(n);
  return new Kind(bytes.buffer);
}
