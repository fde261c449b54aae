"""The measures that ML-CLIPSim is compared with, and that training can add to it."""
