## One `instruction` from the table in `tuners/common/matrix_instructions.py`. A kernel that uses it
## must be one-dimensional, and define `lane`.

<%def name="define()">\
<% left, right, sums = instruction.fragment_types %>\
#if !(${instruction.family.condition})
#error this device lacks ${instruction.name}
#endif
% if left.startswith("half"):
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
% endif
static inline ${sums} multiply(const ${left} left, const ${right} right, const ${sums} sums) {
  ${instruction.body}
}
</%def>

<%def name="attribute()" buffered="True">${f" __attribute__(({instruction.family.attribute}))" if instruction.family.attribute else ""}</%def>

## The lane's own place in an operand whose lines are `pitch` bytes apart.
<%def name="own_place(operand, pitch)" buffered="True">${operand.own_line} * ${pitch} + ${operand.own_byte}</%def>

## Reads the lane's fragments of one step. `place` includes its `own_place`.
<%def name="read(name, operand, place, pitch)">\
% for variable, (line, byte) in zip(operand.names(name), operand.reads):
      const ${operand.read_type} ${variable} = *(__local const ${operand.read_type}*)(${place} + ${line * pitch + byte});
% endfor
</%def>
