// A run's points, as `maps.py` packs them.
import { request, withQuery } from "./api.js";

export async function loadPoints(run, query, signal) {
  const bytes = await (await request(withQuery(`/runs/${run}/map`, query), { signal })).arrayBuffer();
  const start = 4 + new DataView(bytes).getUint32(0, true);
  const header = JSON.parse(new TextDecoder().decode(bytes.slice(4, start)));
  const column = (Kind, place) => new Kind(bytes, start + 4 * header.count * place, header.count);
  return {
    ...header,
    x: column(Float32Array, 0),
    y: column(Float32Array, 1),
    row: column(Uint32Array, 2),
    code: column(Uint8Array, 3),
  };
}

/** The places, in drawing order, of the points that pass. */
export function placesWhere(points, passes) {
  const places = [];
  for (let place = 0; place < points.count; place++) if (passes(place)) places.push(place);
  return places;
}
