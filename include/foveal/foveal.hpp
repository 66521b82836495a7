// The whole public interface, except for image files (foveal/io.hpp).
#pragma once

#include "foveal/boxes.hpp"
#include "foveal/color.hpp"
#include "foveal/device.hpp"
#include "foveal/elementwise.hpp"
#include "foveal/error.hpp"
#include "foveal/fuse.hpp"
#include "foveal/geometry.hpp"
#include "foveal/layout.hpp"
#include "foveal/lidar.hpp"
#include "foveal/nn.hpp"
#include "foveal/pyramid.hpp"
#include "foveal/statistics.hpp"
#include "foveal/tensor.hpp"
#include "foveal/tensor_operators.hpp"
#include "foveal/values.hpp"
#include "foveal/warp.hpp"
