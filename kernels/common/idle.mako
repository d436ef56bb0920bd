## A kernel whose time grows with `turns`. No compiler can shorten a chain of shifts and xors.
__kernel void idle(__global uint* sink, const uint turns) {
  uint x = turns;
  for (uint turn = 0; turn < turns; turn++) {
    x ^= x << 13;
    x ^= x >> 17;
    x ^= x << 5;
  }
  *sink = x;
}
