"""Differential testing of random chains of operators.

Each case runs step by step on the CPU, one packed image at a time, and each step is held against
its oracle. Every device must then give those bits from the whole input, in a random layout, both
fused and step by step, and must change no byte around its results.
"""

import argparse
import collections
import contextlib
import hashlib
import multiprocessing
import random
import sys
import time
import traceback

import foveal as fv
import numpy as np
import point_steps  # noqa: F401 (each lists its steps)
import window_steps  # noqa: F401
from endings import ENDINGS, decode
from steps import IMAGE_STEPS, TYPES, Draw, cv2, draw_step
from views import LAYOUTS, Place, contents, spread_out


class Mismatch(Exception):
    pass


def parts_of(result):
    return list(result) if isinstance(result, tuple) else [result]


def apply(step, x):
    return step.run(x, step.side.run(x)) if step.side else step.run(x)


def compare(what, actual, expected, bound=0, zeros_have_signs=True):
    if actual.dtype != expected.dtype or actual.squeeze().shape != expected.squeeze().shape:
        got, wanted = (f"{a.dtype} {a.shape}" for a in (actual, expected))
        raise Mismatch(f"{what}: got {got}, wanted {wanted}")
    if actual.tobytes() == expected.tobytes():
        return
    actual = actual.reshape(expected.shape)
    same = actual == expected
    if expected.dtype.kind == "f":
        if zeros_have_signs:
            same &= np.signbit(actual) == np.signbit(expected)
        same |= np.isnan(actual) & np.isnan(expected)
    if np.any(bound):
        same |= abs(np.float64(actual) - expected) <= bound
    if not same.all():
        at = tuple(np.argwhere(~same)[0].tolist())
        raise Mismatch(
            f"{what}: {(~same).sum()} of {expected.shape} differ; "
            f"at {at} got {actual[at]}, wanted {expected[at]}"
        )


def peak(*arrays):
    return max(abs(np.float64(a[np.isfinite(a)])).max(initial=1) for a in arrays)


def hold_against_oracle(step, operands, results):
    """Returns whether there was one."""
    # Oracles overflow in their own ways.
    if step.oracle is None or not all((abs(np.float32(a)) < 1e30).all() for a in operands):
        return False
    expected = parts_of(step.oracle(*[np.atleast_3d(a) for a in operands]))
    for actual, wanted in zip(results, expected, strict=False):
        bound = step.levels
        if wanted.dtype.kind == "f":
            bound = step.share and step.share * max(peak(wanted, *operands), 100)
            if bound and wanted.dtype == np.float16:
                bound = bound + np.float64(np.spacing(abs(wanted)))
        compare(f"oracle of {step.name}", actual, wanted, bound, zeros_have_signs=False)
    return True


def view_at(place, buffers):
    if isinstance(place, list):
        return [view_at(item, buffers) for item in place]
    index, view = place
    return view(buffers[index])


class Case:
    def __init__(self, chain, seed, inputs):
        fixed = random.Random(chain)
        form = fixed.choice(["image", "batch", "batch", "list"])
        self.d = d = Draw(fixed, random.Random(seed), form, inputs != "usual")
        self.layout, self.out_layout = d.pick(*LAYOUTS, "mixed"), d.pick(*LAYOUTS, "mixed")
        self.out_kind = d.pick("new", "new", "view", "view", "overlap", "in place")
        self.video = d.pick("nv12", "nv21", "i420", "yuyv", *[None] * 16)
        self.steps, self.kept, self.checked = [], None, 0
        dtype, channels = d.pick(*TYPES, *["uint8"] * 9, "float32"), d.pick(1, 1, 2, 3, 3, 4)
        count = 1 if d.form == "image" else d.number(1 + d.steady, 3)
        # A few are large enough for many tiles and threads.
        scale = 4 if d.number(0, 24) == 0 else 1
        sizes = [(d.size(66 * scale), d.size(200 * scale)) for _ in range(3)][:count]
        if inputs == "long":
            sizes = [(d.length(66_000, 300_000), d.pick(1, 2, 3))[:: d.pick(1, -1)]] * count
        if d.form == "batch":
            sizes = sizes[:1] * count
        if self.video:
            dtype, channels = "uint8", 1 + (self.video == "yuyv")
            rows = 2 if self.video == "yuyv" else 3
            sizes = [((h + 1) // 2 * rows, (w + 1) // 2 * 2) for h, w in sizes]
        self.images = [contents(d, (*size, channels), dtype) for size in sizes]

    def __str__(self):
        shapes = [image.shape for image in self.images]
        return (
            f"{self.d.form} of {self.images[0].dtype} {shapes}, {self.layout}; "
            f"out {self.out_kind}, {self.out_layout}; keeps {self.kept}; "
            + " | ".join(step.name for step in self.steps)
        )

    def find_results(self, use_oracles):
        """Draws the steps and runs them on each image alone, unless its size does not suit one."""
        d = self.d
        makers = [IMAGE_STEPS] * d.pick(0, 1, 1, 2, 2, 3, 4, *[9] * (not d.steady)) + [
            d.pick(IMAGE_STEPS, ENDINGS)
        ]
        if self.video:
            makers.insert(0, [lambda d: decode(self.video)])
        if len(makers) > 1 and d.pick(0, 0, 0, 1):
            self.kept = d.pick(*range(len(makers) - 1))
        current, extra = [[image] for image in self.images], [[] for _ in self.images]
        for index, options in enumerate(makers):
            images = [np.atleast_3d(parts[0]) for parts in current]
            d.dtype, d.channels = images[0].dtype.name, images[0].shape[2]
            d.height, d.width = (min(image.shape[axis] for image in images) for axis in (0, 1))
            self.steps.append(step := draw_step(options, d))
            least = max(step.least, step.side.least if step.side else 1)
            if min(d.height, d.width) < least or max(a.size for a in images) > 1 << 21:
                return False
            current = [self.run_alone(step, image, use_oracles) for image in images]
            if index == self.kept:
                extra = current
        #: By result, and then by image.
        self.results = list(zip(*map(list.__add__, current, extra), strict=True))
        return True

    def bits(self):
        """Of the results, but for float sums and the payloads of NaN, which may differ."""
        arrays = [a for result in self.results[bool(self.steps[-1].drift) :] for a in result]
        plain = [np.where(np.isnan(a), np.nan, a) if a.dtype.kind == "f" else a for a in arrays]
        return b"".join(a.tobytes() for a in plain)

    def run_alone(self, step, image, use_oracles):
        operands = [image]
        if step.side:
            operands += self.run_alone(step.side, image, use_oracles)
        axis = () if self.d.form == "image" else (1,)
        tensors = [fv.asarray(a.reshape(*axis, *image.shape)) for a in operands]
        results = [part.numpy() for part in parts_of(step.run(*tensors))]
        results = [part[0, ...] for part in results] if axis else results
        self.checked += use_oracles and hold_against_oracle(step, operands, results)
        return results

    def chain(self, x):
        extra = []
        for index, step in enumerate(self.steps):
            x = apply(step, x)
            if index == self.kept:
                extra = [x]
            if index + 1 < len(self.steps) and self.d.form == "image" and x.ndim == 2:
                x = x[..., None]
        return (*parts_of(x), *extra)

    def place(self):
        """Chooses where the inputs and the outputs lie, as (buffer, view) pairs."""
        d = self.d
        self.buffers, self.inputs, self.outputs = [], [], []
        sources = [np.stack(self.images)] if d.form == "batch" else self.images

        def add(layout, room, dtype, has_channels):
            layout = d.pick(*LAYOUTS, "stepped") if layout == "mixed" else layout
            place = Place(d, layout, room, has_channels)
            junk = d.array(64, 0, 2 if dtype == np.bool_ else 100, "uint8").astype(dtype)
            self.buffers.append(np.resize(junk[:61], place.shape))
            return place

        # Where a list comes back as one batch, only a call tells.
        packed = [fv.asarray(source) for source in sources]
        forms = (
            [] if self.out_kind == "new" else self.chain(packed if d.form == "list" else packed[0])
        )
        targets = [[t.numpy() for t in f] if isinstance(f, list) else f.numpy() for f in forms]
        first = targets[0] if targets and d.form != "list" else None
        shares = self.out_kind in ("overlap", "in place") and first is not None
        shares = shares and (first.dtype, first.ndim) == (sources[0].dtype, sources[0].ndim)
        shares = shares and np.maximum(first.shape, sources[0].shape).prod() < 1 << 24
        for source in sources:
            room = np.maximum(source.shape, first.shape).tolist() if shares else source.shape
            place = add(self.layout, room, source.dtype, True)
            self.inputs.append((len(self.buffers) - 1, place.view(d, source.shape)))
            self.inputs[-1][1](self.buffers[-1])[...] = source

        def place_output(target):
            if isinstance(target, list):
                return [place_output(item) for item in target]
            if shares and target is first:
                same = self.out_kind == "in place" and target.shape == source.shape
                return self.inputs[0] if same else (0, place.view(d, target.shape))
            has_channels = target.ndim > 2 and target.shape[-1] <= 4
            own = add(self.out_layout, target.shape, target.dtype, has_channels)
            return len(self.buffers) - 1, own.view(d, target.shape)

        self.outputs = [place_output(target) for target in targets]

    def start(self, device, fused, vast):
        buffers = [fv.asarray(buffer.copy(), device) for buffer in self.buffers]
        for index in {0, len(self.inputs) % len(buffers)} if vast else ():
            buffers[index] = spread_out(self.d, buffers[index])

        x = view_at(self.inputs if self.d.form == "list" else self.inputs[0], buffers)
        if not fused:
            return buffers, self.chain(x), []
        out = tuple(view_at(self.outputs, buffers)) or None
        return buffers, fv.fuse(self.chain)(x, out=out), self.outputs

    def finish(self, what, buffers, results, outputs):
        drift = self.steps[-1].drift
        for index, (result, wanted) in enumerate(zip(results, self.results, strict=True)):
            items = [t.numpy() for t in result] if isinstance(result, list) else result.numpy()
            items = [items] if self.d.form == "image" else items
            for image, (actual, expected) in enumerate(zip(items, wanted, strict=True)):
                bound = drift * peak(expected) if drift and index == 0 else 0
                compare(f"{what}, result {index} of image {image}", actual, expected, bound)
        places = [at for out in outputs for at in (out if isinstance(out, list) else [out])]
        for index, (buffer, before) in enumerate(zip(buffers, self.buffers, strict=True)):
            after = buffer.numpy().copy()
            for view in (view for at, view in places if at == index):
                view(after)[...] = view(before)
            compare(f"{what}, around the results in buffer {index}", after, before)


def explain(error):
    return str(error) if isinstance(error, Mismatch | fv.Error) else traceback.format_exc(-3)


def run_chain(chain, options):
    """Returns counts, a line for the log, and the first few failures."""
    counts, failures, digest = collections.Counter(), [], hashlib.sha256()
    compiled = fv.cache_stats().compiled
    started = []

    def note(number, case, error):
        failures.append(f"chain {chain} case {number}: {explain(error)}\n    {case}")

    def finish_all():
        for number, case, what, state in started:
            try:
                case.finish(what, *state)
                counts[what] += 1
            except Exception as error:
                note(number, case, error)
        started.clear()

    for number in options.cases:
        case = None
        try:
            for attempt in range(100):
                case = Case(chain, f"{chain} {number} {attempt}", options.inputs)
                if case.find_results(options.oracles):
                    break
            else:
                counts.update(unfit=1)
                continue
            counts.update(cases=1, oracle_checks=case.checked)
            digest.update(case.bits())
            case.place()
            vast = options.inputs == "vast"
            for device in options.devices:
                # On a GPU each step is another kernel to compile.
                stepwise = device == "cpu" or (options.stepwise and chain % options.stepwise == 0)
                for fused in (True, False) if stepwise else (True,):
                    what = f"{device} {'fused' if fused else 'stepwise'}"
                    started.append((number, case, what, case.start(device, fused, vast)))
                    # Otherwise a GPU is waited for only once.
                    if vast:
                        finish_all()
        except Exception as error:
            note(number, case, error)
    finish_all()
    counts.update(chains=1, failures=len(failures), kernels=fv.cache_stats().compiled - compiled)
    return counts, f"chain {chain} {digest.hexdigest()[:16]}", failures[:2]


def work(job):
    chain, options = job
    if options.oracles:
        cv2.ipp.setUseIPP(False)
        cv2.setNumThreads(1)
    fv.set_num_threads(options.threads)
    for device in options.devices if options.exact_memory else []:
        fv.set_memory_cache_limit(device, 0)
    with np.errstate(all="ignore"):
        return run_chain(chain, options)


def span(text):
    """N is the first N; A:B and A:B:STEP are Python's ranges."""
    return range(*map(int, text.split(":")))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--chains", type=span, default=range(500), help=span.__doc__)
    add("--cases", type=span, default=range(200), help="of each chain, in the same form")
    add("--devices", nargs="*", help="by default, all")
    add("--jobs", type=int, default=1, help="processes")
    add("--seconds", type=float, default=np.inf, help="stop at the first chain to end after these")
    add("--threads", type=int, default=2, help="of the CPU back end")
    add(
        "--inputs",
        choices=["usual", "steady", "long", "vast"],
        default="usual",
        help="see the manual",
    )
    add(
        "--stepwise",
        type=int,
        default=1,
        help="on GPUs, run every Nth chain unfused too; 0 is none",
    )
    add("--no-oracles", dest="oracles", action="store_false", help="need only NumPy")
    add("--exact-memory", action="store_true", help="pool no memory, so that sanitizers see it all")
    add("--digests", type=argparse.FileType("w"), help="gets a hash of each chain's results")
    options = parser.parse_args()
    digests = vars(options).pop("digests")
    if options.devices is None:
        options.devices = [str(device) for device in fv.devices()]
    jobs = [(chain, options) for chain in options.chains]
    total, deadline = collections.Counter(), time.monotonic() + options.seconds
    with contextlib.ExitStack() as stack:
        each = map
        if options.jobs > 1:
            pool = multiprocessing.get_context("spawn").Pool(options.jobs)
            each = stack.enter_context(pool).imap_unordered
        for counts, line, failures in each(work, jobs):
            total.update(counts)
            print(*failures, f"{line}; so far {dict(total)}", sep="\n", flush=True)
            if digests:
                print(line, file=digests, flush=True)
            if time.monotonic() > deadline:
                break
    return total["failures"] != 0


if __name__ == "__main__":
    sys.exit(main())
