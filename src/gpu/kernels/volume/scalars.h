// What decay.h needs on a GPU.
typedef float Real;
#define CHOOSE(condition, a, b) ((condition) ? (a) : (b))
