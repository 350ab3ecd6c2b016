// Requests to the server. Every failure becomes an Error that a person can read.

// The secret is kept in local storage, which belongs to this port alone. A cookie would be sent to every port.
const given = new URLSearchParams(location.search).get("token");
try {
  if (given) localStorage.setItem("token", given), history.replaceState(null, "", `/${location.hash}`);
} catch {} // The browser blocks storage, so the secret stays in the address.

function secret() {
  try {
    return given ?? localStorage.getItem("token") ?? "";
  } catch {
    return "";
  }
}

/** Pictures and videos cannot send a header, so every request carries the secret in its address. */
export const address = (path) => `/api/${path}${path.includes("?") ? "&" : "?"}token=${encodeURIComponent(secret())}`;

export const imageAddress = (id, size) => address(`images/${id}/${size}`);

async function request(path, body, signal) {
  const posted = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(address(path), { signal, ...posted }).catch((error) => {
    throw signal?.aborted ? error : new Error("The server does not answer. Is foveate serve still running?");
  });
  if (response.ok) return response;
  const refusal = await response.json().catch(() => ({}));
  // A refusal would come again, unlike a fault or a lost connection.
  const refused = response.status === 400 || response.status === 404;
  throw Object.assign(new Error(refusal.error ?? "The server met a fault. Its terminal has the details."), { refused });
}

export const json = async (path, body, signal) => (await request(path, body, signal)).json();

/** Unlike a plain link, it can say why it failed. */
export async function download(path) {
  const response = await request(path);
  save(await response.blob(), response.headers.get("Content-Disposition").match(/filename="(.*)"/)[1]);
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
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
