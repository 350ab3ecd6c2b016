// The folder's grid. Only the tiles in view exist, so its size does not matter.

import { imageAddress, json } from "./api.js";
import { $, caption, gridStep, html, notify } from "./dom.js";
import { choosePicture } from "./place.js";

const PAGE = 200;
const LEAST_WIDTH = 150;
const GAP = 8;
const CAPTION = 30;
// Browsers cap an element's height. Past this, a pixel of scrolling stands for several.
const TALLEST = 8e6;
const RETRY_MS = 1000;
const tiles = new Map();
let pages = new Map();
let count = 0;
let edition = null;
let filter = "";
let retry = null;

export const folderCount = () => count;

export function showFolder(state, within) {
  if (!state || (state.edition === edition && within === filter)) return;
  if (within !== filter) $("folder").scrollTop = 0;
  [edition, filter] = [state.edition, within];
  if (!filter) count = state.images;
  relist();
}

function relist() {
  pages = new Map();
  pageOf(0);
  layOut();
  tiles.forEach(fill);
}

function pageOf(number) {
  const asked = pages;
  const arrived = (listing) => {
    if (asked === pages && listing.count !== count) (count = listing.count), layOut();
    $("folder").dispatchEvent(new Event("counted"));
    return listing.images;
  };
  const lost = (error) => {
    if (error.refused) notify(error.message);
    else clearTimeout(retry), (retry = setTimeout(relist, RETRY_MS));
    return [];
  };
  if (!pages.has(number)) pages.set(number, json(`pages/${number}?filter=${encodeURIComponent(filter)}`).then(arrived, lost));
  return pages.get(number);
}

function metrics() {
  const columns = Math.max(Math.floor(($("tiles").clientWidth + GAP) / (LEAST_WIDTH + GAP)), 1);
  const width = ($("tiles").clientWidth + GAP) / columns;
  return { columns, width, height: width * 0.75 + CAPTION };
}

function layOut() {
  if ($("folder").hidden) return;
  const { columns, width, height } = metrics();
  const whole = Math.ceil(count / columns) * height;
  $("tiles").style.height = `${Math.min(whole, TALLEST)}px`;
  const { scrollTop: scrolled, clientHeight } = $("folder");
  const skipped = whole > TALLEST ? (whole - TALLEST) * Math.min(scrolled / (TALLEST - clientHeight), 1) : 0;
  const scrollTop = scrolled + skipped;
  const first = Math.max(Math.floor(scrollTop / height) - 1, 0) * columns;
  const end = Math.min((Math.ceil((scrollTop + clientHeight) / height) + 1) * columns, count);
  const focused = [...tiles].find(([, tile]) => tile === document.activeElement)?.[0];
  for (const [index, tile] of tiles) {
    if (index >= first && index < end) continue;
    tile.firstChild?.removeAttribute("src");
    tile.remove();
    tiles.delete(index);
  }
  for (let index = end - 1; index >= first; index--) {
    if (!tiles.has(index)) {
      const tile = html("button", { class: "tile", onkeydown: (event) => move(event, index) });
      tiles.set(index, $("tiles").insertBefore(tile, tiles.get(index + 1) ?? null));
      fill(tile, index);
    }
    Object.assign(tiles.get(index).style, {
      left: `${(index % columns) * width}px`,
      top: `${Math.floor(index / columns) * height - skipped}px`,
      width: `${width - GAP}px`,
      height: `${height - GAP}px`,
    });
  }
  // A tile that scrolls away hands the focus to one in view.
  if (focused !== undefined && !tiles.has(focused)) {
    tiles.get(Math.min(Math.ceil(scrollTop / height) * columns + (focused % columns), end - 1))?.focus({ preventScroll: true });
  }
}

async function fill(tile, index) {
  const asked = pages;
  const image = (await pageOf(Math.floor(index / PAGE)))[index % PAGE];
  if (!image || asked !== pages || !tile.isConnected || tile.dataset.id === image.id) return;
  tile.dataset.id = image.id;
  tile.onclick = (event) => {
    choosePicture(image.id);
    $("query").scrollIntoView({ block: "nearest" });
    // A click with no pointer behind it came from the keyboard, which goes on at the picture.
    if (!event.detail) $("stage").focus();
  };
  tile.replaceChildren(html("img", { src: imageAddress(image.id, "thumb"), alt: "", draggable: false }), caption(image.name));
  if (image.video) tile.append(html("span", { class: "tag" }, "video"));
}

function move(event, index) {
  const step = gridStep(event.key, metrics().columns);
  if (!step) return;
  event.preventDefault();
  tiles.get(index + step)?.focus();
  layOut();
}

$("folder").addEventListener("scroll", layOut);
new ResizeObserver(layOut).observe($("folder"));
