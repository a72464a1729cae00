# Runs a component, and keeps all that it is told in a file: record.sh NAME COMMAND...
name=$1
shift
tee -a "$JOURNAL/$name" | "$@"
