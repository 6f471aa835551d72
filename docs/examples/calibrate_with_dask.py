"""Spreads calibration over a Dask cluster: calibrate_with_dask.py MODEL SAMPLES.npz OUTPUT"""

import sys

import numpy as np
from dask.distributed import Client

import quant_opt


def main(model: str, samples: str, output: str) -> None:
    (images,) = np.load(samples).values()
    # Give Client the address of a scheduler to use other machines.
    with Client(n_workers=2, dashboard_address=None) as client:
        parts = [
            client.submit(quant_opt.calibrate, model, part) for part in np.array_split(images, 4)
        ]
        first, *rest = client.gather(parts)
    # The statistics hold no sample, so the check finds its few among these.
    quant_opt.quantize(model, images, statistics=sum(rest, first)).save(output)


if __name__ == "__main__":
    main(*sys.argv[1:])
