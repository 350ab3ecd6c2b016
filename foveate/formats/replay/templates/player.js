// The controls, and a column for each trace.

const TICK = 10;
/** The speed is at first the one at which the whole takes nearest to this long. */
const PLAYING_MS = 10_000;

class RunView {
  constructor(run, player) {
    Object.assign(this, { run, player, chosen: run.focus ?? undefined, charts: [] });
    const { events, images, kept } = run.whole;
    const thinned = `Thinned: it shows ${whole(run.events.length)} of ${counted(events, "event")}, of ${whole(kept)} of the ${counted(images, run.task === "search" ? "agent" : "scene")}. The counts above are of them all.`;
    [this.query, this.image] = [new PictureView(), new PictureView()];
    this.ranking = run.task === "search" && new RankingView(run, (image) => this.choose(image));
    this.totals = html("p", { class: "totals quiet" });
    this.narration = html("p", { class: "narration" });
    this.plots = html("div");
    const words = run.text && [heading("The query: one token"), html("div", { class: "picture words" }, `“${run.text}”`)];
    this.node = html("article", { class: `run ${run.task}` },
      html("h1", {}, run.label), this.totals, run.thinned && html("p", { class: "thinned" }, thinned), this.narration,
      html("div", { class: "panels" },
        html("div", {},
          html("div", { class: "views" }, run.example !== null ? this.query.node : words && html("div", {}, words), this.image.node),
          this.ranking && [heading("The ranking", "of agents, by score"), this.ranking.node]),
        this.plots));
    new ResizeObserver(() => this.width !== this.plots.clientWidth && requestAnimationFrame(() => this.draw())).observe(this.plots);
  }

  choose(image) {
    this.chosen = this.chosen === image ? undefined : image;
    this.draw();
  }

  draw() {
    const { run, player, chosen } = this;
    if (!(this.width = this.plots.clientWidth)) return;
    const { plots, leftOut } = plotsOf(run);
    const raster = new Raster(run, this.width, player, chosen, (image) => this.choose(image));
    const lines = plots.map(({ title, series }) => new LineChart(run, this.width, player, chosen, title, series));
    this.charts = [raster, ...lines];
    this.plots.replaceChildren(
      run.task === "search" ? heading("Spikes", "a row for each agent, the final leaders first") : heading("Fixations", "a row for each explorer"),
      raster.node,
      ...lines.flatMap((chart) => [heading(chart.title), chart.node]),
      leftOut ? html("p", { class: "quiet" }, `${counted(leftOut, "more variable")} not drawn.`) : "");
    this.show(player.time);
  }

  show(time) {
    const { run } = this;
    const [ranking, other] = [run.ranking(time), this.player.runs.find((each) => each !== run)];
    const fixations = run.of("fixate");
    const scene = fixations[Math.max(countBy(fixations, time) - 1, 0)]?.image;
    this.totals.textContent = run.totalsAt(time);
    this.narration.textContent = run.narration(time);
    if (run.example !== null) showQuery(this.query, run, time);
    showImage(this.image, run, run.task === "explore" ? scene : (this.chosen ?? ranking[0]?.image), time);
    if (this.ranking) this.ranking.show(ranking, this.chosen, other && new Set(leadersOf(other, time)));
    for (const chart of this.charts) chart.show(time);
  }
}

class Player {
  constructor(runs) {
    this.runs = runs;
    this.time = this.end = this.wholeEnd = Math.max(TICK, ...runs.map((run) => run.end));
    /** Closer looks take far longer than tokens, which they would squeeze into a corner of the charts. */
    this.tokensEnd = TICK + largest(runs.flatMap((run) => [...run.of("emit"), ...run.of("stop")].map((event) => event.time_ms)), 0);
    this.steps = [...new Set([0, this.end, ...runs.flatMap((run) => run.events.map((event) => event.time_ms))])].sort((a, b) => a - b);
    this.views = runs.map((run) => new RunView(run, this));
    this.frame = null;
  }

  /** Fit the slider, the charts and the speed to so much of the time. */
  fit(end) {
    const misfit = (option) => Math.abs(Math.log((option.value * PLAYING_MS) / end));
    $("speed").value = [...$("speed").options].sort((a, b) => misfit(a) - misfit(b))[0].value;
    $("time").max = this.end = end;
    $("zoom").ariaPressed = end < this.wholeEnd;
    for (const view of this.views) view.draw();
    this.seek(end);
  }

  show(time) {
    this.time = Math.min(Math.max(time, 0), this.end);
    $("time").value = this.time;
    $("time").ariaValueText = $("clock").textContent = milliseconds(this.time - (this.time % TICK));
    for (const view of this.views) view.show(this.time);
  }

  seek(time) {
    this.pause();
    this.show(Math.round(time / TICK) * TICK);
  }

  step(forward) {
    const place = countBy(this.steps, forward ? this.time : this.time - 1e-6, (ms) => ms);
    this.seek(this.steps[forward ? place : place - 1] ?? this.time);
  }

  pause() {
    cancelAnimationFrame(this.frame);
    this.frame = null;
    $("play").textContent = "Play";
  }

  toggle() {
    if (this.frame !== null) return this.pause();
    if (this.time >= this.end) this.show(0);
    let before;
    const advance = (now) => {
      // A tab that was hidden comes back where it was left.
      this.show(this.time + Math.min(now - (before ?? now), 250) * $("speed").value);
      before = now;
      if (this.time >= this.end) this.pause();
      else this.frame = requestAnimationFrame(advance);
    };
    this.frame = requestAnimationFrame(advance);
    $("play").textContent = "Pause";
  }
}

const data = JSON.parse($("data").textContent);
const runs = data.runs.map((run) => new Run(run, data.pictures));
const player = new Player(runs);
$("zoom").hidden = !runs.some((run) => run.byKind.has("look")) || player.tokensEnd >= player.end;
$("runs").append(...player.views.map((view) => view.node));
$("key").append(...key(runs));
if (runs.length === 2) {
  $("differences").append(...differences(runs, player));
  $("differences").hidden = false;
}
player.fit(player.end);

$("play").addEventListener("click", () => player.toggle());
$("back").addEventListener("click", () => player.step(false));
$("forward").addEventListener("click", () => player.step(true));
$("time").addEventListener("input", () => player.seek($("time").valueAsNumber));
$("zoom").addEventListener("click", () => player.fit(player.end < player.wholeEnd ? player.wholeEnd : player.tokensEnd));
$("to-key").addEventListener("click", () => $("key").scrollIntoView());
addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey || event.target.matches("select, input")) return;
  const act = { ArrowLeft: () => player.step(false), ArrowRight: () => player.step(true), " ": () => player.toggle() }[event.key];
  if (!act || (event.key === " " && event.target.matches("button"))) return;
  event.preventDefault();
  act();
});
