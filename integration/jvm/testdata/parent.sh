# A spout that emits nothing, and notes the process id of its worker in the file $1.
while read -r line; do
	case $line in
	*pidDir*) printf '{"pid": %d}\nend\n' $$ ;;
	*command*)
		echo "$PPID" >"$1"
		sleep 0.2
		printf '{"command": "sync"}\nend\n'
		;;
	esac
done
