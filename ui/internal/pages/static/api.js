// Paths are relative, for a proxy that serves the UI below one of its own.

async function call(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch {
    throw new Error("gale ui does not answer");
  }
  const body = await response.json().catch(() => null);
  if (!response.ok) throw new Error(body?.errorMessage ?? `${response.status} ${response.statusText}`);
  return body;
}

export const get = (path) => call(path);
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body ?? {}) });

// url`a/${name}` escapes each value.
export const url = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));
