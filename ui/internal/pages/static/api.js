// Paths are relative, for a proxy that serves the UI below one of its own.

async function call(path, options) {
  let response;
  try {
    response = await fetch(path, options);
  } catch (error) {
    throw new Error(error.name === "TimeoutError" ? `no answer came within ${patienceMs / 1000} s` : "gale ui does not answer");
  }
  const body = await response.json().catch(() => undefined);
  if (!response.ok) throw Object.assign(new Error(body?.errorMessage ?? `${response.status} ${response.statusText}`), { status: response.status });
  if (body === undefined) throw new Error("the answer of gale ui was cut short");
  return body;
}

// What is usually answered at once counts as failed after this long.
export const patienceMs = 8000;

export const get = (path, timeoutMs) => call(path, { signal: timeoutMs && AbortSignal.timeout(timeoutMs) });
export const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body ?? {}) });

// url`a/${name}` escapes each value.
export const url = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));
