#!/bin/sh
echo seed >seed
pwgen -H seed 12 5
pwgen -s -y -1 20 50 | wc -c
pwgen -C 8 40 | wc -w
