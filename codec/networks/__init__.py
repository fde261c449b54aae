"""The torch modules of MLIC++, compact and full-size, and the one schedule that runs both."""
