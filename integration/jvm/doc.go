// Package jvm tests stock workers under gale's supervisor, and migrations, with the real jars of Storm.
package jvm
