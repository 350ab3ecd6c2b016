// A picture that is chosen, dropped or pasted.

import { json } from "./api.js";
import { $, notify } from "./dom.js";
import { choosePicture } from "./place.js";
import { server } from "./server.js";

async function upload(file) {
  if (!file) return;
  const limit = server?.mostUploadBytes;
  if (file.type.startsWith("video/")) return notify("That is a video. Drop a still, or put the video in the folder and rescan.");
  if (file.size > limit) return notify(`That file is over the limit of ${limit >> 20} MB.`);
  try {
    const { id } = await json("uploads", file);
    choosePicture(id);
  } catch (error) {
    notify(error.message);
  }
}

function dropped({ items, files }) {
  if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    notify("That is a folder. Drop one picture, or run foveate serve on the folder to search in it.");
  } else if (files.length) upload(files[0]);
  else notify("That is a link or text, and foveate fetches nothing. Save the picture, and drop the file.");
}

$("choose").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", () => upload($("file").files[0]).then(() => ($("file").value = "")));
addEventListener("paste", (event) => upload(event.clipboardData.files[0]));
for (const kind of ["dragenter", "dragover", "dragleave", "drop"]) {
  addEventListener(kind, (event) => {
    if (event.target.matches?.("input") && !event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", kind === "dragover");
    if (kind === "drop") dropped(event.dataTransfer);
  });
}
