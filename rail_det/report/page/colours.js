export const INK = "#17212b";
export const SOFT = "#5b6773";
export const PALE = "#97a3ae";
export const GRID = "#e6eaee";
export const WIRE = "#14507a";
export const BAD = "#c62828";
export const RAILS = "#5b3fc4";
