/** Draw an asset's points from the side, along the track and from above, with its foot at the origin. */
function drawViews(asset, colour) {
  const points = unpacked(asset?.preview ?? "", Int16Array);
  const kind = data.classes.find(({ name }) => name === asset?.class), rod = kind?.stay, close = kind?.viewRadius;
  const seen = points.reduce((top, value, n) => (n % 3 === 2 ? Math.max(top, value / 100) : top), 0);
  const tall = asset ? Math.max(2.2, (asset.height ?? (seen || kind.height)) + 1.2) : 1;
  for (const [id, title, across, up] of [["side", "From the side", 0, 2], ["along", "Along the track", 1, 2], ["above", "From above", 0, 1]]) {
    const { pen, width, height } = surface(byId(id)), plan = up === 1;
    pen.fillStyle = "#5b6773";
    pen.fillText(title, 8, 16);
    if (!asset) continue;
    let [middle, scale] = [0, plan ? Math.min(width, height) / 2 / close : Math.min((height - 62) / tall, width / 3.2)];
    if (rod && id === "side") [middle, scale] = [asset.reach, Math.min(scale, width / (asset.length + 3))];
    const [x0, y0] = [width / 2 - middle * scale, plan ? height / 2 : height - 40];
    pen.fillStyle = "#dde2e7";
    if (!plan) pen.fillRect(0, y0, width, 1);
    for (let n = 0; n < points.length; n += 3) {
      const z = points[n + 2] / 100, own = z > 0.12 && (rod || Math.hypot(points[n], points[n + 1]) < 100 * close);
      if (plan && z > (rod ? 1.2 : 4.5)) continue;
      pen.fillStyle = own ? colour : "#97a3ae";
      pen.fillRect(x0 + (points[n + across] / 100) * scale - 1, y0 - (points[n + up] / 100) * scale - 1, 2, 2);
    }
    pen.strokeStyle = "#17212b";
    const foot = new Path2D(`M${x0 - 9} ${y0}h18M${x0} ${y0 - 9}v18`);
    pen.stroke(foot);
    pen.beginPath();
    if (plan) pen.arc(x0, y0, asset.radius_95 * scale, 0, 7);
    pen.stroke();
    scaleBar(pen, scale, 8, height - 9, 24);
  }
}
