#!/bin/sh
# compare-nodes.sh FOLDER TOLERANCE LEAST PROBE...
# Each rank runs the probe and leaves its figure in the folder, which all nodes share. Rank 0 compares the nodes by
# their slowest ranks, because one slow NUMA node would hide in a sum.
set -eu
folder=$1 tolerance=$2 least=$3
shift 3
node=${SLURMD_NODENAME:-$(uname -n)}

mkdir -p "$folder"
output=$("$@") || {
  printf '%s\nthe probe failed on %s\n' "$output" "$node"
  exit 1
}
figure=$(printf '%s\n' "$output" | awk '$1 == "triad" { print $3 }')
echo "$node ${figure:-0}" >"$folder/.$RANK"
mv "$folder/.$RANK" "$folder/$RANK"
[ "$RANK" = 0 ] || exit 0

# The job's time limit ends the wait for a node that hangs.
looks=0
until set -- "$folder"/* && [ $# -ge "$WORLD_SIZE" ]; do
  looks=$((looks + 1))
  [ $((looks % 150)) -ne 0 ] || echo "still waiting for $((WORLD_SIZE - $#)) of $WORLD_SIZE ranks"
  sleep 0.2
done

cat "$@" | LC_ALL=C sort -k2,2n | LC_ALL=C awk -v tolerance="$tolerance" -v least="$least" '
  !($1 in total) { name[++nodes] = $1; slowest[nodes] = $2 }
  { total[$1] += $2 }
  END {
    median = slowest[int(nodes / 2) + 1]  # of two nodes, the faster
    limit = median * (1 - tolerance)
    if (limit < least) limit = least
    for (i = 1; i <= nodes; i++) {
      is_slow = slowest[i] < limit || slowest[i] == 0
      printf "%s  slowest rank GB/s: %.2f  all ranks: %.2f%s\n", name[i], slowest[i], total[name[i]],
        is_slow ? "  SLOW" : ""
      if (is_slow) slow = slow name[i] " "
    }
    if (slow != "") printf "slow nodes: %s(a rank below %.2f GB/s; the median is %.2f)\n", slow, limit, median
    printf "nodes compared: %d\n", nodes
  }'
