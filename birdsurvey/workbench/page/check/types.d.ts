// What workbench/checking/api.py sends.

export type Point = [number, number];
/** In the image's pixels. A bird may have a name. */
export type Mark = [number, number] | [number, number, string];
export type Box = { x: number; y: number; width: number; height: number };
export type Interval = { estimate: number; low: number; high: number };
export type BirdClass = { name: string; colour: string; left_out: boolean };

/** `part` is the chosen area whose ground alone is asked about, or 0 for the whole plot. */
export type Address = { plot: number; part: number };

export type Card = Address & {
  image: string;
  shown: Box;
  outline: Point[][];
  area_outline: Point[][];
  bird_px: number;
  dots_shown: boolean;
  marks: Mark[];
  draft: Mark[] | null;
  answer: { key: string; unsure: boolean; observer: string; checked_at: string } | null;
};

export type Queue = { checked: (Address & { count: number | null })[]; ahead: Card[] };

export type Opening = Queue & {
  target: string;
  total_kind: string;
  choices: string[];
  classes: BirdClass[];
  caveat: string;
  round: string;
  drafted: Address[];
};

/** With `conflict`, the answer was not stored, since the plot has one that the page had not seen. */
export type Receipt = Queue & { card: Card; conflict: boolean };

export type Progress = {
  checked: number;
  plots: number;
  model_count: number;
  estimate: (Interval & { sway: number[] | null; classes?: Record<string, Interval> }) | null;
  why_none: string;
  more: number | null;
};
