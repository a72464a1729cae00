// Package jvm tests Java topologies on gale's workers and on stock workers, and migrations, with the real jars of Storm.
package jvm
