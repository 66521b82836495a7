// A team follows each point. A group takes as many points as its local memory has windows for.
KERNEL void follow_points(KERNEL_PARAMETERS) {
  LOCAL u32 slopes[WINDOW_PIXELS];
  LOCAL u16 pixels[WINDOW_PIXELS];
  LOCAL i64 room[IN_WARPS ? 1 : THREADS];
  OPEN_TILE(FollowParameters)
  const int area = parameters.width * parameters.height;
  const int teams = min(WINDOW_PIXELS / area, THREADS / LANES);
  const int team = THREAD / LANES;
  const int point = GROUP_X * teams + team;
  const bool writes = team < teams && point < parameters.points;
  const bool wanted = writes && (!COUNTED || point < *TABLE_AT(int, 2, 0, 0));
  Position start = {0, 0};
  Position guess = {0, 0};
  if (wanted) {
    start.x = TABLE_AT(float, 0, point, 0)[0], start.y = TABLE_AT(float, 0, point, 0)[1];
    guess.x = TABLE_AT(float, 1, point, 0)[0], guess.y = TABLE_AT(float, 1, point, 0)[1];
  }
  Follower follower;
  follower.frame = frame;
  follower.how = parameters;
  follower.slopes = slopes + min(team, teams - 1) * area;
  follower.pixels = pixels + min(team, teams - 1) * area;
  follower.room = room;
  const int levels = usable_levels(frame->tiling.width, frame->tiling.height, parameters, LEVELS);
  const Track track = follow(&follower, parameters, levels, start, guess, wanted);
  if (!writes || THREAD % LANES != 0) return;
  RESULT_AT(float, 0, point, 0)[0] = track.position.x;
  RESULT_AT(float, 0, point, 0)[1] = track.position.y;
  *RESULT_AT(u8, 1, point, 0) = track.found ? 1 : 0;
  *RESULT_AT(float, 2, point, 0) = track.error;
}
