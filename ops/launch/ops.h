// The ops of this family.
#pragma once

#include "interp/program/op.h"

extern const cf_op cf_op_launch;
