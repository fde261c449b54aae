"""From evidence on single images to scores of sets, and from curves to BD-Rate."""
