// The photos, with what has been seen of them by some time.

const TRAIL = 200;
const rectangle = ([x, y, width, height], kind) => svg("rect", { x, y, width, height, class: kind });
const outline = (box) => [rectangle(box, "under"), rectangle(box, "box")];
const centre = ([x, y, w, h]) => [x + w / 2, y + h / 2];
const likeness = (cosine = 0) => `hsl(140 ${Math.round(100 * Math.min(cosine, 1))}% ${Math.round(90 - 40 * Math.min(cosine, 1))}%)`;

/** The photo stays in place while what is drawn over it changes, so that it does not flicker. */
class PictureView {
  constructor() {
    this.title = html("h2");
    this.overlay = svg("g");
    this.frame = svg("svg", { class: "picture", role: "img" });
    this.node = html("div", {}, this.title, this.frame);
  }

  show(title, image, draw, around = null) {
    this.title.textContent = this.title.title = title;
    this.frame.setAttribute("aria-label", title);
    if (this.image !== (this.image = image ?? null)) {
      const [width, height] = image?.size ?? [400, 300];
      this.frame.setAttribute("viewBox", (around && image?.size ? around : [0, 0, width, height]).join(" "));
      const missing = svg("text", { class: "missing", x: 200, y: 150, "font-size": 20 }, image ? "No picture of it is kept" : "");
      this.frame.replaceChildren(image?.uri ? svg("image", { href: image.uri, width, height, preserveAspectRatio: "none" }) : missing, this.overlay);
    }
    this.overlay.replaceChildren(svg("g", {}, image?.size ? draw(Math.max(...image.size)) : []));
  }
}

function dot([cx, cy], r, label, fill) {
  return [svg("circle", { cx, cy, r, ...(fill && { fill }) }), svg("text", { x: cx, y: cy, "font-size": 1.2 * r }, String(label))];
}

/** The FOAs so far, numbered as they fired. A gist covers the whole picture, so it gets no dot. */
function scanpath(events, size, colour) {
  const foas = events.filter(({ box, token }) => box && (token || box[2] * box[3] < size[0] * size[1]));
  const side = Math.max(...size);
  return [
    svg("polyline", { class: "path", points: foas.map(({ box }) => centre(box)).join(" ") }),
    foas.length > 0 && rectangle(foas.at(-1).box, "latest"),
    foas.map((event, index) => dot(centre(event.box), side / 34, index + 1, colour(event))).reverse(),
  ];
}

/** An explorer's ground so far, its finds, and its fovea, which glides to the next fixation as that comes near. */
function gaze(events, time, side, agent, withFinds) {
  const fixations = events.filter((event) => event.kind === "fixate" && event.box && event.fovea);
  const count = countBy(fixations, time);
  const [past, next] = [fixations.slice(Math.max(count - TRAIL, 0), count), fixations[count]];
  if (!past.length) return null;
  const last = past.at(-1);
  const share = next ? Math.max((time - last.time_ms) / (next.time_ms - last.time_ms) - 0.5, 0) * 2 : 0;
  const between = (key) => last[key].map((value, index) => value + share * ((next ?? last)[key][index] - value));
  const finds = withFinds ? until(events, time).filter((event) => event.kind === "find" && event.accepted && event.box) : [];
  const points = [...past.map(({ box }) => centre(box)), centre(between("box"))];
  return svg("g", { class: "gaze", hue: agent },
    past.map(({ fovea }) => rectangle(fovea, "seen")),
    finds.slice(-5 * TRAIL).map(({ box }) => rectangle(box, "find")),
    svg("polyline", { points: points.join(" ") }),
    rectangle(between("fovea"), "fovea"),
    dot(points.at(-1), side / 55, agent));
}

function showQuery(view, run, time) {
  const example = run.images[run.example];
  const words = run.text ? ` “${run.text}”` : "";
  if (run.task === "explore") {
    const [x, y, w, h] = run.box ?? [0, 0, 0, 0];
    return view.show(`Target${words}`, example, () => run.box && outline(run.box), run.box && [x - w / 4, y - h / 4, 1.5 * w, 1.5 * h]);
  }
  // A token that was delayed after it had arrived is ranked by its second arrival.
  const arrived = new Map();
  for (const event of until(run.byImage.get(null) ?? [], time)) {
    if (event.kind === "query" || event.kind === "delay") arrived.delete(event.token);
    if (event.kind === "query") arrived.set(event.token, event);
  }
  const title = `The query${words}: ${counted(arrived.size, "token")}`;
  view.show(title, example, () => (run.box ? outline(run.box) : scanpath([...arrived.values()], example.size, () => "#fff")));
}

function showImage(view, run, image, time) {
  if (image === undefined) return view.show(run.task === "explore" ? "No scene" : "No agent has a score yet", null);
  const [own, shown] = [run.byImage.get(image) ?? [], run.images[image]];
  const past = (kind) => until(own, time).filter((event) => event.kind === kind);
  const over = time >= (run.task === "explore" ? own.at(-1).time_ms : run.end);
  const boxes = over ? run.hits.filter((hit) => hit.image === image).flatMap((hit) => hit.boxes) : [];
  const explorers = grouped(own.filter((event) => "agent" in event), (event) => event.agent);
  const title = run.task === "explore" ? shown.name : `${shown.name}: ${counted(past("emit").length, "token")}`;
  view.show(title, shown, (side) => [
    scanpath(past("emit"), shown.size, (event) => likeness(event.value)),
    past("look").map(({ box }) => box && rectangle(box, "looked")),
    [...explorers].map(([agent, events]) => gaze(events, time, side, agent, !over)),
    boxes.map(outline),
  ]);
}

/** The buttons stay in place too, so that one keeps the focus while the ranking changes. */
class RankingView {
  constructor(run, choose) {
    this.run = run;
    this.buttons = Array.from({ length: PLACES }, () => html("button", { onclick: (event) => choose(event.currentTarget.image) }));
    this.node = html("ol", { class: "ranking" }, this.buttons.map((button) => html("li", {}, button)));
  }

  /** `elsewhere` holds the names that lead the other trace, if there is one. */
  show(ranking, chosen, elsewhere) {
    this.buttons.forEach((button, index) => {
      const { image, score } = ranking[index] ?? {};
      const { name, uri } = this.run.images[image] ?? {};
      if (button.image !== (button.image = image ?? null)) {
        const photo = uri ? html("img", { class: "photo", src: uri, alt: name }) : html("span", { class: "photo" }, name);
        button.replaceChildren(photo, html("span", { class: "caption", hue: this.run.hue(image) }), html("span", { class: "only" }));
      }
      const [, caption, only] = button.children;
      caption.textContent = name === undefined ? `${index + 1}` : `${index + 1} · ${decimal(score)}`;
      only.textContent = this.run.leftOut.includes(image) ? "left out" : name !== undefined && elsewhere && !elsewhere.has(name) ? "only here" : "";
      only.hidden = !only.textContent;
      Object.assign(button, { title: name ?? "", disabled: name === undefined, ariaPressed: name !== undefined && image === chosen });
      button.classList.toggle("weak", score < this.run.cutOff);
    });
  }
}
