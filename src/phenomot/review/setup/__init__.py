"""The way from raw footage to results in the browser: `phenomot review INPUT -o OUT`."""
