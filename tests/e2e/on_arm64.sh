# shellcheck shell=sh
# The recordings that test_arm64.py reads. tests/guest/arm64 runs this.
mkfifo /tmp/commands /tmp/answers
/lab/Lab </tmp/commands >/tmp/answers &
app=$!
exec 3>/tmp/commands 4</tmp/answers
read -r answer <&4

run() {
	for command; do
		echo "$command" >&3
		read -r answer <&4
		echo "$answer" >>answers
	done
}

# record NAME OPTIONS COMMAND...
record() {
	name=$1 options=$2
	shift 2
	# shellcheck disable=SC2086
	dntrace collect-linux -p $app -o "$name.nettrace" $options 2>"$name.log" &
	until grep -q 'Recording to' "$name.log"; do
		kill -0 $! && sleep 0.2
	done
	sleep 5 # for the runtime to list its methods
	run "$@"
	kill $!
	wait $!
}

run "chain 1500" "chain 1500" "chain 1500" "split 500" "recurse 1 50"
record chain "--profile cpu-sampling --frequency 250" "chain 4000"
record recursion "--profile cpu-sampling --frequency 100" "recurse 300 2000"
record shapes "--profile thread-time --frequency 100" "shapes 600"
record waits "--profile thread-time --frequency 100 --providers Lab" "waits" "hold 10 300" "events 100" "gc 2"
record blocked "--profile thread-time --frequency 100" "split 500"
dntrace report waits.nettrace threads --json >threads.json
dntrace collect-linux -o launched.nettrace --frequency 100 -- /lab/Lab spin 2000
