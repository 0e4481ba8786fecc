// The picture: a rough backdrop at once, and sharp tiles over it as they come.

import { call, Failure } from "../api.js";
import { byId, make } from "../dom.js";
import * as L from "../leaflet.js";
import { Watched } from "../watched.js";
import { boundsOf, map, scale } from "./map.js";

const TILE_PX = 512;
// A browser has six connections to the server, and an edit must never wait for one.
const AT_ONCE = 3;
// Larger views are not read whole only to improve on their backdrop.
const SHARP_PIXELS = 1e9;

/** Why the picture cannot be read. */
export const unreadable = new Watched(/** @type {string | null} */ (null));

/** @type {{address: string, canvas: HTMLCanvasElement, done: () => void}[]} */
const queue = [];
let [fetching, slow] = [0, false];
/** @type {L.GridLayer[]} */
let layers = [];

/**
 * @param {(coords: L.Coords, canvas: HTMLCanvasElement, done: () => void) => void} paint
 * @param {L.GridLayerOptions} options
 */
function layerOf(paint, options) {
  class Canvases extends L.GridLayer {
    /** @param {L.Coords} coords @param {L.DoneCallback} done */
    createTile(coords, done) {
      const canvas = make("canvas", { width: TILE_PX, height: TILE_PX });
      const tile = make("div", {}, canvas);
      paint(coords, canvas, () => done(undefined, tile));
      return tile;
    }
  }
  const common = { tileSize: TILE_PX, minZoom: -20, updateWhenZooming: false, updateInterval: 50 };
  return new Canvases({ ...common, ...options });
}

// Between whole zooms, tiles overlap by a pixel of the screen, or a dark line would part them.
map.on("zoomend", () => {
  const overlap = Number.isInteger(map.getZoom()) ? 0 : Math.min(1 / scale(), 1) * Math.SQRT2;
  byId("map").style.setProperty("--overlap", String(1 + overlap / TILE_PX));
});

function showBusy() {
  const busy = queue.length + fetching > 0;
  slow &&= busy;
  byId("map").ariaBusy = String(busy);
  byId("sharpening").hidden = !slow;
}

async function fetchTiles() {
  if (fetching >= AT_ONCE) return;
  fetching++;
  showBusy();
  await null; // Leaflet puts a tile in the page only after making it.
  for (let tile = queue.shift(); tile; tile = queue.shift()) {
    if (!tile.canvas.isConnected) continue;
    try {
      const response = await call(tile.address);
      if (response.status === 202) {
        slow = true;
        queue.push(tile);
        showBusy();
        continue;
      }
      tile.canvas.getContext("2d")?.drawImage(await createImageBitmap(await response.blob()), 0, 0);
    } catch (error) {
      if (error instanceof Failure && [409, 503].includes(error.status))
        unreadable.set(error.message);
    }
    tile.done();
  }
  fetching--;
  showBusy();
}

/** @param {View} view */
async function backdropOf(view) {
  const response = await call(`views/${view.key}/backdrop.jpg`);
  if (response.status !== 200) return null;
  const picture = await createImageBitmap(await response.blob());
  return (/** @type {L.Coords} */ { x, y, z }, /** @type {HTMLCanvasElement} */ canvas) => {
    const side = (TILE_PX * 2 ** -z) / view.backdropStep;
    canvas
      .getContext("2d")
      ?.drawImage(picture, x * side, y * side, side, side, 0, 0, TILE_PX, TILE_PX);
  };
}

/** @param {View} view */
export async function showPicture(view) {
  for (const layer of layers) layer.remove();
  unreadable.set(null);
  const bounds = boundsOf(view);
  const coarsest = -Math.max(Math.ceil(Math.log2(Math.max(view.width, view.height) / TILE_PX)), 0);
  const huge = view.width * view.height > SHARP_PIXELS;
  const sharp = layerOf(
    ({ x, y, z }, canvas, done) => {
      queue.push({ address: `views/${view.key}/${-z}/${x}/${y}.jpg`, canvas, done });
      fetchTiles();
    },
    { bounds, zIndex: 2, maxNativeZoom: 0, minNativeZoom: coarsest },
  );
  const own = huge ? [] : [sharp.addTo(map)];
  layers = own;
  const paint = view.backdropStep ? await backdropOf(view).catch(() => null) : null;
  if (layers !== own) return;
  if (paint) {
    const rough = layerOf(
      (coords, canvas, done) => {
        paint(coords, canvas);
        queueMicrotask(done);
      },
      { bounds, zIndex: 1, maxNativeZoom: 0 },
    );
    own.push(rough.addTo(map));
    if (huge) L.setOptions(sharp, { minZoom: Math.ceil(-Math.log2(view.backdropStep) + 0.5) });
  }
  if (huge) own.push(sharp.addTo(map));
  byId("map").dataset.view = view.key;
}
