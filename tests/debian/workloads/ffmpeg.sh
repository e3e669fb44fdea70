#!/bin/sh
# Threaded encoders and decoders of several libraries, filters, pipes and segments.
run() { ffmpeg -nostdin -v error "$@"; }

run -f lavfi -i testsrc=duration=1:size=160x120 -f lavfi -i sine=duration=1 -c:v libx264 -threads 2 -c:a aac first.mp4
run -i first.mp4 -vf scale=80:60,hflip -c:v libvpx-vp9 -threads 2 -c:a libopus second.webm
run -i first.mp4 -c:v libx265 -x265-params log-level=0 -c:a libmp3lame -f matroska - >third.mkv
run -i first.mp4 -c copy -f hls list.m3u8
run -i first.mp4 -frames:v 1 frame.png
for file in second.webm third.mkv list.m3u8 frame.png; do
	run -i "$file" -an -f framecrc - | grep -c '^0'
done
