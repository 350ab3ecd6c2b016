// The charts against virtual time. Each is drawn once, and a veil then hides what is still to come.

const RIGHT = 12;
const AXIS = 18;
const NAMED_ROWS = 10;
const ROW = 22;
const CROWD = 90;
const PLOT = 104;
const MOST_VARIABLES = 6;
const MOST_NAME = 14;
/** A token with a lower cosine is drawn in grey. */
const FAINT = 0.3;

/** Each kind's shape, about a point, in a row of some height. `size` is from 0 to 1, or else a delay's width. */
const SHAPES = {
  delay: (x, y, h, size) => `M${x} ${y + h / 2 - 1}h${Math.max(size, 1)}`,
  faint: (x, y, h, size) => SHAPES.emit(x, y, h, size),
  emit: (x, y, h, size) => `M${x} ${y + h / 2}v${-Math.max(h * (0.2 + 0.8 * size), 1)}`,
  query: (x, y, h) => `M${x} ${y + h / 2}v${-h}`,
  timer: (x, y, h) => `M${x} ${y + h / 2}v${-h / 2}`,
  post: (x, y, h) => `M${x} ${y + h / 2}v${-h / 4}`,
  expand: (x, y, h) => `M${x - h / 5} ${y}h${h / 2.5}m${-h / 5} ${-h / 5}v${h / 2.5}`,
  wake: (x, y, h) => `M${x - 7} ${y - h / 4}l6 ${h / 4}l-6 ${h / 4}z`,
  hasten: (x, y, h) => `M${x + 7} ${y - h / 4}l-4 ${h / 4}l4 ${h / 4}m4 ${-h / 2}l-4 ${h / 4}l4 ${h / 4}`,
  decide: (x, y, h) => `M${x + 1} ${y - h / 6}l${h / 3} ${h / 3}m0 ${-h / 3}l${-h / 3} ${h / 3}`,
  look: (x, y, h) => `M${x - h / 4} ${y - h / 4}h${h / 2}v${h / 2}h${-h / 2}z`,
  fixate: (x, y, h) => `M${x - h / 4} ${y}a${h / 4} ${h / 4} 0 1 0 ${h / 2} 0a${h / 4} ${h / 4} 0 1 0 ${-h / 2} 0`,
  find: (x, y, h) => SHAPES.fixate(x, y, h),
  stop: (x, y, h) => `M${x} ${y - h / 2}v${h}`,
};

function roundSteps(span, most) {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return power * [1, 2, 5, 10].find((times) => span / (power * times) <= most);
}

/** What all the charts share: the axis of time, the cursor, and a click that goes to a time. */
class TimeChart {
  constructor(run, width, player) {
    Object.assign(this, { run, width, player, left: width < 480 ? 62 : 146 });
    this.x = (ms) => +(this.left + 8 + (Math.min(ms, player.end) / player.end) * (width - this.left - 8 - RIGHT)).toFixed(1);
  }

  frame(label, height, under, marks) {
    const { x, run, width, player } = this;
    const step = roundSteps(player.end, (width - this.left) / 80);
    const ticks = Array.from({ length: Math.floor(player.end / step) + 1 }, (_, index) => index * step);
    this.veil = svg("rect", { class: "veil", y: 0, height, width });
    this.cursor = svg("line", { class: "cursor", y1: 0, y2: height });
    const go = (event) => {
      const share = (event.clientX - this.node.getBoundingClientRect().x - x(0)) / (x(player.end) - x(0));
      if (share >= 0) player.seek(share * player.end);
    };
    this.node = svg("svg", { class: "chart", width, height: height + AXIS, role: "img", "aria-label": label, onclick: go },
      under,
      svg("g", { class: "marks" }, marks, run.decision && svg("path", { class: "mark stop", d: SHAPES.stop(x(run.decision.time_ms), height / 2, height) })),
      this.veil, this.cursor,
      svg("line", { class: "axis", x1: this.left, x2: width, y1: height, y2: height }),
      ticks.map((ms) => svg("text", { x: x(ms), y: height + 13, "text-anchor": x(ms) > width - 30 ? "end" : "middle" }, milliseconds(ms))));
  }

  show(time) {
    const x = this.x(time);
    this.veil.setAttribute("x", time >= this.run.end ? this.width : x + 2);
    for (const end of ["x1", "x2"]) this.cursor.setAttribute(end, x);
  }
}

/** A row for the query, for the policy, and for each agent. The agents that matter less are drawn small, as a crowd. */
class Raster extends TimeChart {
  constructor(run, width, player, chosen, choose) {
    super(run, width, player);
    const rows = run.task === "explore" ? this.#explorers() : this.#agents(chosen);
    const [under, paths] = [[], new Map()];
    let top = 0;
    for (const row of rows) {
      const { height = ROW, image } = row;
      for (const event of row.events) this.#mark(paths, event, top + height / 2, height === ROW ? ROW - 4 : Math.max(height, 2), row.hue);
      if (row.label) under.push(this.#label(row, top));
      if (height === ROW) under.push(svg("line", { class: "lane", x1: this.left, x2: width, y1: top + ROW - 2, y2: top + ROW - 2 }));
      if (image !== undefined) {
        const band = { class: image === chosen ? "row chosen" : "row", x: 0, y: top, width, height, onclick: () => choose(image) };
        under.push(svg("rect", band, svg("title", {}, run.name(image))));
      }
      top += height;
    }
    const order = Object.keys(SHAPES);
    const marks = [...paths.values()].sort((a, b) => order.indexOf(a.kind) - order.indexOf(b.kind))
      .map(({ kind, hue, small, d }) => svg("path", { class: `mark ${kind}`, hue, d: d.join(""), ...(small && { style: `stroke-width: ${kind === "delay" ? 1 : 1.5}` }) }));
    this.frame("When each agent acted", top + 2, under, marks);
  }

  #explorers() {
    const label = (policy, agent) => (this.left < 100 ? `no. ${agent}` : `${agent}: ${policy}`);
    const own = grouped(this.run.events, (event) => event.agent);
    return this.run.policies.map((policy, agent) => ({ label: label(policy, agent), hue: agent, events: own.get(agent) ?? [] }));
  }

  #agents(chosen) {
    const { run } = this;
    const shared = run.byImage.get(null) ?? [];
    const timers = shared.filter((event) => event.kind === "timer");
    const everyone = [...new Set([...run.finalists, ...run.byImage.keys()])].filter((image) => image !== null);
    const named = everyone.slice(0, NAMED_ROWS);
    if (everyone.includes(chosen) && !named.includes(chosen)) named.push(chosen);
    const crowd = everyone.filter((image) => !named.includes(image));
    return [
      { label: "query", events: shared.filter((event) => event.kind !== "timer") },
      ...(timers.length ? [{ label: "timers", events: timers }] : []),
      ...named.map((image) => ({ label: run.name(image), image, events: run.byImage.get(image) })),
      ...crowd.map((image, index) => ({
        label: !index && `${crowd.length} more`, crowd: true, image, events: run.byImage.get(image),
        height: Math.min(ROW - 4, Math.max(CROWD, crowd.length * 0.5) / crowd.length),
      })),
    ];
  }

  #label({ label, image, crowd, hue }, top) {
    const { uri } = (!crowd && this.run.images[image]) || {};
    const short = label.length > MOST_NAME ? `…${label.slice(1 - MOST_NAME)}` : label;
    const colour = crowd ? -1 : (hue ?? this.run.hue(image));
    return [
      colour >= 0 && svg("rect", { x: 0, y: top + 1, width: 3, height: ROW - 2, hue: colour, fill: "var(--hue)" }),
      uri && svg("image", { href: uri, x: 5, y: top + 1, width: 28, height: ROW - 2, preserveAspectRatio: "xMidYMid slice" }),
      !(uri && this.left < 100) && svg("text", { x: uri ? 37 : 6, y: top + 15 }, this.left < 100 && image !== undefined && !crowd ? short.slice(-8) : short),
    ];
  }

  #mark(paths, event, y, height, hue = -1) {
    const faint = event.kind === "emit" && !(event.value >= FAINT);
    const kind = faint ? "faint" : event.kind === "fixate" && event.accepted ? "find" : event.kind;
    if (!SHAPES[kind] || event.kind === "find" || kind === "stop" || event.time_ms > this.player.end) return;
    const x = this.x(event.time_ms);
    const size = kind === "delay" ? this.x(event.time_ms + event.value) - x : Math.min(event.value ?? 0, 1);
    const [small, key] = [height < 6, `${kind} ${hue} ${height < 6}`];
    if (!paths.has(key)) paths.set(key, { kind, hue, small, d: [] });
    paths.get(key).d.push(SHAPES[kind](x, +y.toFixed(1), height, size));
  }
}

/** A line for each agent, or a dashed one for the search as a whole. A series has `points`, and an `image`, an explorer's `hue` or a `label`. */
class LineChart extends TimeChart {
  constructor(run, width, player, chosen, title, series) {
    super(run, width, player);
    const values = series.flatMap(({ points }) => points.map(([, value]) => value));
    const [low, high] = [-largest(values.map((value) => -value), 0), largest(values, 0)];
    const span = high - low || 1;
    const y = (value) => +(PLOT - 3 - ((value - low) / span) * (PLOT - 12)).toFixed(1);
    const step = roundSteps(span, 4);
    const levels = Array.from({ length: 6 }, (_, index) => (Math.ceil(low / step) + index) * step).filter((level) => level <= low + span);
    const under = levels.map((level) => [
      svg("line", { class: "lane", x1: this.left, x2: width, y1: y(level), y2: y(level), opacity: 0.5 }),
      svg("text", { x: this.left - 4, y: y(level) + 3, "text-anchor": "end" }, String(+level.toPrecision(3))),
    ]);
    const rank = ({ image, hue }) => (hue >= 0 ? 1 : image === undefined ? 3 : image === chosen ? 2 : run.hue(image) >= 0 ? 1 : 0);
    const lines = series.sort((a, b) => rank(a) - rank(b)).map((each) => {
      const { points, image, label, hue } = each;
      // An image's line ends with its last act, so that one can see who has left the search.
      const end = hue >= 0 ? points.at(-1)[0] : image === undefined ? run.end : run.byImage.get(image).at(-1).time_ms;
      const d = points.filter(([ms], index) => !index || ms <= player.end).map(([ms, value], index) => (index ? `H${this.x(ms)}V${y(value)}` : `M${this.x(ms)} ${y(value)}`)).join("");
      const kind = ["other", "", "chosen", "level"][rank(each)];
      return [
        svg("path", { class: `series ${kind}`, hue: hue ?? run.hue(image), d: `${d}H${this.x(end) + 2}` }),
        label && svg("text", { x: this.x(end), y: Math.max(y(points.at(-1)[1]) - 4, 9), "text-anchor": "end" }, label),
      ];
    });
    this.title = title;
    this.frame(title, PLOT, under, lines);
  }
}

/** The scores, and each of the policy's variables. One called "activity: threshold" is drawn with "activity". */
function plotsOf(run) {
  if (run.task === "explore") {
    const series = [...grouped(run.of("fixate"), (event) => event.agent)].map(([hue, own]) => ({ hue, points: own.map((event) => [event.time_ms, event.value ?? 0]) }));
    return { plots: series.length ? [{ title: run.example === null && !run.text ? "Saliency at the gaze" : "The best score in the fovea", series }] : [], leftOut: 0 };
  }
  const scores = [...run.scores].map(([image, events]) => ({ image, points: events.map((event) => [event.time_ms, event.score]) }));
  const cutOff = run.cutOff ? [{ label: "cut-off", points: [[0, run.cutOff]] }] : [];
  const measured = run.of("variable").filter((event) => "value" in event && "name" in event);
  const variables = [...grouped(measured, (event) => event.name.split(": ")[0])].map(([title, events]) => ({
    title: `The policy's “${title}”`,
    series: [...grouped(events, (event) => `${event.image} ${event.name}`).values()].map((own) => ({
      ...(own[0].image === null ? { label: own[0].name.split(": ")[1] } : { image: own[0].image }),
      points: own.map((event) => [event.time_ms, event.value]),
    })),
  }));
  const plots = [...(scores.length ? [{ title: "Scores", series: [...scores, ...cutOff] }] : []), ...variables.slice(0, MOST_VARIABLES)];
  return { plots, leftOut: Math.max(variables.length - MOST_VARIABLES, 0) };
}
