/** The line from above, turned to run across the page. Marks have `east` and `north`, in metres from the page's origin. */
class Plan {
  constructor(canvas, marks, style, onPick) {
    Object.assign(this, { canvas, marks, style, onPick, selected: null, aiming: false, pictures: new Map() });
    const [first, last] = [data.routes[0][0], data.routes[0].at(-1)];
    this.turn = Math.atan2(last[1] - first[1], last[0] - first[0]);
    this.corridor = this.path(data.corridor);
    this.gaps = this.path(data.gaps);
    this.routes = this.path(data.routes);
    this.tracks = [true, false].map((measured) => this.path(data.tracks.filter((one) => one.measured === measured).map((one) => one.line)));
    this.rails = this.path(data.tracks.filter((one) => one.measured).flatMap((one) => [-1, 1].map((side) => this.beside(one.line, (side * one.gauge) / 2))));
    this.fit();
    this.listen();
  }

  path(lines) {
    const path = new Path2D();
    for (const line of lines) line.forEach(([x, y], n) => (n ? path.lineTo(x, y) : path.moveTo(x, y)));
    return path;
  }

  /** A line moved so many metres to its left. */
  beside(line, metres) {
    return line.map(([x, y], n) => {
      const [from, to] = [line[n - 1] ?? line[n], line[n + 1] ?? line[n]], heading = Math.atan2(to[1] - from[1], to[0] - from[0]);
      return [x - metres * Math.sin(heading), y + metres * Math.cos(heading)];
    });
  }

  get matrix() {
    return new DOMMatrix().translate(this.canvas.clientWidth / 2, this.canvas.clientHeight / 2)
      .scale(this.scale, -this.scale).rotate((-this.turn * 180) / Math.PI).translate(-this.centre.x, -this.centre.y);
  }

  toMap(x, y) { return this.matrix.inverse().transformPoint({ x, y }); }

  fit() {
    const [cos, sin] = [Math.cos(this.turn), Math.sin(this.turn)], low = [Infinity, Infinity], high = [-Infinity, -Infinity];
    for (const [x, y] of [...data.routes, ...data.corridor, ...data.gaps].flat()) {
      [x * cos + y * sin, y * cos - x * sin].forEach((value, n) => { low[n] = Math.min(low[n], value); high[n] = Math.max(high[n], value); });
    }
    const [u, v] = low.map((value, n) => (value + high[n]) / 2);
    this.centre = { x: u * cos - v * sin, y: u * sin + v * cos };
    this.scale = this.widest = Math.min((this.canvas.clientWidth - 90) / (high[0] - low[0]), (this.canvas.clientHeight - 50) / (high[1] - low[1]));
    this.redraw();
  }

  zoom(factor, x = this.canvas.clientWidth / 2, y = this.canvas.clientHeight / 2) {
    const before = this.toMap(x, y);
    this.scale = Math.min(80, Math.max(this.widest / 4, this.scale * factor));
    const after = this.toMap(x, y);
    this.centre = { x: this.centre.x + before.x - after.x, y: this.centre.y + before.y - after.y };
    this.redraw();
  }

  pan(dx, dy) {
    this.centre = this.toMap(this.canvas.clientWidth / 2 + dx, this.canvas.clientHeight / 2 + dy);
    this.redraw();
  }

  /** Mark a row, and bring it into view if it is not. */
  show(mark) {
    this.selected = mark;
    const at = mark && this.matrix.transformPoint({ x: mark.east, y: mark.north });
    if (at && (at.x < 20 || at.y < 10 || at.x > this.canvas.clientWidth - 20 || at.y > this.canvas.clientHeight - 10)) this.centre = { x: mark.east, y: mark.north };
    this.redraw();
  }

  listen() {
    const canvas = this.canvas;
    let dragged = null;
    canvas.addEventListener("wheel", (event) => { event.preventDefault(); this.zoom(event.deltaY < 0 ? 1.3 : 1 / 1.3, event.offsetX, event.offsetY); }, { passive: false });
    canvas.onpointerdown = (event) => { dragged = { x: event.clientX, y: event.clientY, far: 0 }; canvas.setPointerCapture(event.pointerId); };
    canvas.onpointermove = (event) => {
      if (!dragged) return;
      const [dx, dy] = [dragged.x - event.clientX, dragged.y - event.clientY];
      dragged = { x: event.clientX, y: event.clientY, far: dragged.far + Math.hypot(dx, dy) };
      this.pan(dx, dy);
    };
    canvas.onpointerup = (event) => {
      if (dragged?.far < 4) {
        const at = this.toMap(event.offsetX, event.offsetY), apart = (mark) => Math.hypot(mark.east - at.x, mark.north - at.y);
        const nearest = this.marks().reduce((best, mark) => (!best || apart(mark) < apart(best) ? mark : best), null);
        this.onPick(nearest && apart(nearest) * this.scale < 12 ? nearest : null, at);
      }
      dragged = null;
    };
    byId("zoom-in").onclick = () => this.zoom(2);
    byId("zoom-out").onclick = () => this.zoom(0.5);
    byId("fit").onclick = () => this.fit();
    addEventListener("resize", () => this.redraw());
  }

  redraw() {
    this.frame ||= requestAnimationFrame(() => { this.frame = 0; this.draw(); });
  }

  draw() {
    const { pen, width, height } = surface(this.canvas), { a, b, c, d, e, f } = this.matrix;
    const project = (x, y) => [a * x + c * y + e, b * x + d * y + f];
    pen.save();
    pen.transform(a, b, c, d, e, f);
    pen.fillStyle = "#eaf0f4";
    pen.fill(this.corridor, "evenodd");
    if (this.scale > 0.9) this.drawScan(pen, Math.hypot(width, height) / 2 / this.scale + 60);
    pen.strokeStyle = "#8796a3";
    pen.lineWidth = 1 / this.scale;
    data.tracks.length ? this.drawTracks(pen) : pen.stroke(this.routes);
    pen.strokeStyle = "#d9342b99";
    pen.lineWidth = Math.max(8, 7 / this.scale);
    pen.stroke(this.gaps);
    pen.restore();
    this.drawChainage(pen, project);
    if (this.scale > 2.5) this.drawTrackNumbers(pen, project);
    const radius = Math.min(5, Math.max(2, this.scale * 2.6));
    for (const mark of this.marks()) {
      const [x, y] = project(mark.east, mark.north), { colour, hollow, large } = this.style(mark);
      if (x < -20 || y < -20 || x > width + 20 || y > height + 20) continue;
      pen.beginPath();
      pen.arc(x, y, large ? 5 : radius, 0, 7);
      pen.fillStyle = pen.strokeStyle = colour;
      hollow ? pen.stroke() : pen.fill();
    }
    pen.strokeStyle = "#17212b";
    if (this.selected) {
      pen.beginPath();
      pen.arc(...project(this.selected.east, this.selected.north), 10, 0, 7);
      pen.stroke();
    }
    if (this.aiming) pen.stroke(new Path2D(`M${width / 2 - 16} ${height / 2}h32M${width / 2} ${height / 2 - 16}v32`));
    scaleBar(pen, this.scale, 14, height - 12, 60);
    pen.translate(width - 26, 28);
    pen.rotate(this.turn);
    pen.fill(new Path2D("M0 -11L5 8L0 4L-5 8z"));
    pen.fillText("N", -4, -14);
  }

  /** Centre lines from afar, and both rails once there is room for them. */
  drawTracks(pen) {
    pen.save();
    pen.strokeStyle = "#5b3fc4";
    pen.stroke(this.scale > 3 ? this.rails : this.tracks[0]);
    pen.setLineDash([4 / this.scale, 4 / this.scale]);
    pen.stroke(this.tracks[1]);
    pen.strokeStyle = "#8796a3";
    pen.stroke(this.routes);
    pen.restore();
  }

  /** Each track's number, where the track crosses a line a little way in from the left edge. */
  drawTrackNumbers(pen, project) {
    const column = 70;
    pen.save();
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", fillStyle: "#5b3fc4", strokeStyle: "#fff", lineWidth: 4 });
    for (const { track, line } of data.tracks) {
      const places = line.map((place) => project(...place));
      const n = places.findIndex(([x], k) => k && x < column !== places[k - 1][0] < column);
      if (n < 0) continue;
      const [[x0, y0], [x1, y1]] = places.slice(n - 1, n + 1), y = y0 + ((y1 - y0) * (column - x0)) / (x1 - x0);
      pen.strokeText(`track ${track}`, column, y);
      pen.fillText(`track ${track}`, column, y);
    }
    pen.restore();
  }

  /** The scan from above, for the pieces in view: a missed asset shows in it. */
  drawScan(pen, reach) {
    for (const piece of data.pieces) {
      if (Math.hypot(piece.matrix[4] - this.centre.x, piece.matrix[5] - this.centre.y) > reach) continue;
      if (!this.pictures.has(piece)) {
        this.pictures.set(piece, Object.assign(new Image(), { onload: () => this.redraw(), src: `data:image/png;base64,${piece.plan}` }));
      }
      const picture = this.pictures.get(piece);
      if (!picture.complete) continue;
      pen.save();
      pen.transform(...piece.matrix);
      pen.imageSmoothingEnabled = this.scale < 5;
      pen.drawImage(picture, 0, 0);
      pen.restore();
    }
  }

  drawChainage(pen, project) {
    const step = Math.max(10, roundStep(110 / this.scale)), aside = data.halfWidth * this.scale + 6, { clientHeight } = this.canvas;
    pen.fillStyle = "#5b6773";
    for (const route of data.routes) {
      for (let n = 1; n < route.length; n++) {
        const [from, to] = [route[n - 1], route[n]], post = Math.floor(Math.max(from[2], to[2]) / step) * step;
        if (from[2] == null || to[2] == null || post < Math.min(from[2], to[2]) || (n > 1 && post === from[2])) continue;
        const share = (post - from[2]) / (to[2] - from[2] || 1), [x, y] = project(from[0] + (to[0] - from[0]) * share, from[1] + (to[1] - from[1]) * share);
        if (y - aside > clientHeight) continue;
        const below = Math.min(y + aside, clientHeight - 44);
        pen.fillRect(x, below - 4, 1, 6);
        pen.fillText(`km ${(post / 1000).toFixed(step < 100 ? 2 : 1)}`, x - 18, below + 13);
      }
    }
  }
}
