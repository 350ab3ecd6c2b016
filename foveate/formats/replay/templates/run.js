// One trace, and what can be asked of it at any time.

const PLACES = 8;

class Run {
  constructor(data, pictures) {
    Object.assign(this, data);
    this.images = data.images.map(({ name, picture }) => ({ name, ...pictures[picture] }));
    this.byKind = grouped(this.events, (event) => event.kind);
    this.byImage = grouped(this.events, (event) => event.image);
    this.scores = grouped(this.events.filter((event) => "score" in event), (event) => event.image);
    this.end = this.totals.time_ms.at(-1);
    this.decision = this.of("stop").at(-1);
    /** The first of these have a colour each. */
    this.finalists = this.ranking(this.end).map((place) => place.image);
  }

  of(kind, image) {
    if (image === undefined) return this.byKind.get(kind) ?? [];
    return (this.byImage.get(image) ?? []).filter((event) => event.kind === kind);
  }

  name(image) {
    return this.images[image].name;
  }

  hue(image) {
    const place = this.finalists.indexOf(image);
    return place < HUES ? place : -1;
  }

  ranking(time) {
    const places = [...this.scores].map(([image, events]) => ({ image, score: events[countBy(events, time) - 1]?.score }));
    return places.filter(({ score }) => score !== undefined).sort((a, b) => b.score - a.score);
  }

  total(kind, time) {
    return this.totals[kind][countBy(this.totals.time_ms, time, (ms) => ms) - 1] ?? 0;
  }

  totalsAt(time) {
    const [woken, heard, delays, looks, fixations] = ["wake", "emit", "delay", "look", "fixate"].map((kind) => this.total(kind, time));
    if (this.task === "explore") return `${counted(fixations, "fixation")} by ${counted(this.policies.length, "explorer")}`;
    const later = looks ? [counted(looks, "closer look"), counted(fixations, "fixation")] : [];
    return [`${counted(woken, "agent")} woken`, `${counted(heard, "token")} heard`, counted(delays, "delay"), ...later].join(" · ");
  }

  /** In words, the last tick in which anything happened. */
  narration(time) {
    const last = this.events[countBy(this.events, time) - 1]?.time_ms;
    if (last === undefined) return this.events.length ? "Nothing has happened yet." : "Nothing happened.";
    const tick = grouped(this.events.slice(countBy(this.events, last - 1e-6), countBy(this.events, last)), (event) => event.kind);
    const sentences = Object.entries(this.#sentences()).flatMap(([kind, say]) => (tick.has(kind) && say(tick.get(kind))) || []);
    return `At ${milliseconds(last)}: ${sentences.join(" ") || "The policy records its variables."}`;
  }

  #sentences() {
    const who = (events, one, many) => {
      const images = new Set(events.map((event) => event.image));
      if (images.size > 1) return `${counted(images.size, "agent")} ${many}.`;
      return `${events[0].image === null ? "A token of the query" : this.name(events[0].image)} ${one}.`;
    };
    const names = (events) => [...new Set(events.map((event) => event.name))].filter(Boolean).map((name) => `“${name}”`).join(", ");
    const explorers = (events) => (this.policies.length > 1 && this.task === "explore" ? `Explorer ${[...new Set(events.map((event) => event.agent))].join(", ")}` : "An explorer");
    return {
      query: (events) => (events.length > 1 ? `${events.length} tokens of the query arrive.` : "A token of the query arrives."),
      expand: () => "The query is expanded.",
      wake: (events) => who(events, "is woken", "are woken"),
      hasten: (events) => who(events, "is hastened", "are hastened"),
      emit: (events) => who(events, events.length > 1 ? `emits ${events.length} tokens` : "emits a token", "emit"),
      timer: (events) => `The timer ${names(events)} runs out.`,
      delay: (events) => who(events, "is delayed", "are delayed"),
      decide: (events) => who(events, "is decided", "are decided"),
      stop: ([event]) => `The policy stops the search${event.image === null ? ", with no winner" : `, and decides for ${this.name(event.image)}`}.`,
      score: (events) => who(events, "gets a new score", "get new scores"),
      fixate: (events) => (events.length > 1 ? `${events.length} explorers fixate.` : `${explorers(events)} fixates.`),
      find: (events) => events.some((event) => event.accepted) && `${counted(events.filter((event) => event.accepted).length, "find")} accepted.`,
      post: (events) => `Posted: ${names(events)}.`,
      look: (events) => who(events, "has had its closer look", "have had their closer looks"),
    };
  }
}
