// Requests to the server. Every failure becomes an Error that a person can read.

async function request(path, body, signal) {
  const posted = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(`/api/${path}`, { signal, ...posted }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is foveate serve still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  throw new Error(refusal.error ?? "The server met a fault. Its terminal has the details.");
}

export const json = async (path, body, signal) => (await request(path, body, signal)).json();

/** Unlike a plain link, it can say why it failed. */
export async function download(path) {
  const response = await request(path);
  const href = URL.createObjectURL(await response.blob());
  const name = response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1];
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export async function* lines(path, body, signal) {
  const reader = (await request(path, body, signal)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const parts = (rest + read.value).split("\n");
    rest = parts.pop();
    for (const part of parts) {
      const line = JSON.parse(part);
      if (line.error) throw new Error(line.error);
      yield line;
    }
  }
}

const described = new Map();

/** An image's name and upright size. */
export async function describe(id) {
  if (!described.has(id)) described.set(id, await json(`images/${id}`));
  return described.get(id);
}
