/* Tuned OpenCL kernels, written by `db export` of clgemm_tuner ${version}. C99, and C++ too.
 *
 * It calls no OpenCL, allocates nothing and keeps no state. Include it in one source file, since
 * each gets its own copy of the tables. Only what stands above "The rest is private" is public.
 */
#ifndef CLGT_HEADER
#define CLGT_HEADER

#include <stddef.h>
#include <stdint.h>
#include <string.h>

<%include file="interface.h.mako"/>
/* The rest is private. */

<%include file="tables.h.mako"/>
<%include file="naming.h.mako"/>
<%include file="device.h.mako"/>
<%include file="call.h.mako"/>
<%include file="launches.h.mako"/>
<%include file="fallback.h.mako"/>
<%include file="source.h.mako"/>
#endif
