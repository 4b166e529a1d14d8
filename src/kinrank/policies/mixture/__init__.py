"""The parts of MixtureTS. `docs/mixture.md` gives the model that they compute."""
