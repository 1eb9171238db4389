#pragma once

// What a rule builds with.
#include "ir/build.hpp"
#include "rewrite/patch.hpp"
