format_version: 1
device: pthread-haswell-AMD EPYC
routine: xgemm
problem_type: {a_type: float, c_type: float, compute_type: float, trans_a: N, trans_b: N}
winners:
- sizes: {m: 16, n: 16, batch: 1, k: 16}
  variant: unpacked
  parameters: {nr: 4, split_k: 1, vectors_m: 2, width: 8}
  us: 2.51284
  gflops: 3.26006
