/** A `fetch` whose event streams break, as a network would break them, once `allowance()` events have come. */
export function cuttingFetch(allowance: () => number, onCut: () => void): typeof fetch {
  return async (url, init) => {
    const response = await fetch(url, init);
    if (response.status !== 200 || !response.body) return response;
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let [left, buffer] = [allowance(), ""];
    async function pull(stream: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
      while (!buffer.includes("\n\n")) {
        const { done, value } = await reader.read();
        if (done) return stream.close();
        buffer += value;
      }
      const event = buffer.slice(0, buffer.indexOf("\n\n") + 2);
      buffer = buffer.slice(event.length);
      if (event.startsWith(":") || left-- > 0) return stream.enqueue(new TextEncoder().encode(event));
      // A stream that fails drops what is queued in the pipes behind it, so those get to drain first.
      await new Promise(setImmediate);
      await reader.cancel();
      onCut();
      stream.error(new TypeError("network error"));
    }
    return new Response(new ReadableStream({ pull, cancel: () => reader.cancel() }, { highWaterMark: 0 }), response);
  };
}
