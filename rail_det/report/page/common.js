const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);
const fixed = (value, digits) => (value == null ? "" : value.toFixed(digits));
const rowsOf = (table) => table.data.map((cells) => Object.fromEntries(table.columns.map((name, n) => [name, cells[n]])));
const unpacked = (base64, Kind) => new Kind(Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0)).buffer);

/** A canvas's context in CSS pixels, cleared, with its size. */
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas, ratio = devicePixelRatio;
  canvas.width = width * ratio;
  canvas.height = height * ratio;
  const pen = canvas.getContext("2d");
  pen.scale(ratio, ratio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

/** The first of 1, 2, 5, 10, ... that is at least `least`. */
function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((n) => n * power).find((step) => step >= least);
}

function scaleBar(pen, scale, x, y, least) {
  const metres = roundStep(least / scale);
  pen.fillStyle = "#17212b";
  pen.fillRect(x, y, metres * scale, 2);
  pen.fillText(metres >= 1000 ? `${metres / 1000} km` : metres >= 1 ? `${metres} m` : `${Math.round(metres * 100)} cm`, x, y - 4);
}
