fitstream demo posts --output posts-out
fitstream demo meters --output meters-out
