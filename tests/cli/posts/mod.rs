//! Topics of posts, and the commands that look at them.
