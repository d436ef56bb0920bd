"""A plugin that adds a GEMM variant for a C with few columns. `docs/bring-up.md` explains it."""

from clgemm_tuner.plugin import Formulation, Launch


class Strips(Formulation):
    name = "acme_strips"
    routine = "xgemm"
    template = "strips.mako"
    options = {"precision": [32, 64], "trans_a": ["N"], "trans_b": ["N", "T"]}
    parameters = {"width": [4, 8, 16], "vectors": [1, 2, 4], "columns": [2, 4, 8], "group": [1, 64]}
    constraints = {
        "the accumulators fit the registers": lambda vectors, columns: vectors * columns <= 16,
        "a CPU's work-group has size 1": lambda group, device: group == 1 or device.kind != "cpu",
    }
    starts = [{"width": 8, "vectors": 2, "columns": 4, "group": 1}]

    def applies(self, device, call):
        return call.m % 64 == 0  # the kernel cannot handle a partial strip

    def plan(self, device, call, config):
        rows, columns, group = (
            config["width"] * config["vectors"],
            config["columns"],
            config["group"],
        )
        items = call.m // rows * ((call.n + columns - 1) // columns)
        arguments = [
            *(call.m, call.n, call.k, call.alpha, call.beta),
            *(call.a, call.a_offset, call.a_ld, call.a_stride),
            *(call.b, call.b_offset, call.b_ld, call.b_stride),
            *(call.c, call.c_offset, call.c_ld, call.c_stride),
        ]
        whole = ((items + group - 1) // group * group, call.batch)
        return [Launch("strips", global_size=whole, local_size=(group, 1), arguments=arguments)]


FORMULATIONS = [Strips()]
