// Package connector has the operators that bring records into a flow, take them out, or take them through something outside.
package connector

import "github.com/microflow/microflow/microflow/internal/operator"

// Specs returns the operators of this package.
func Specs() []operator.Spec {
	return []operator.Spec{
		readFileSpec, readMQTTSpec, readHTTPSpec, readKafkaSpec, readHostSpec, simulateSpec, countSpec,
		writeFileSpec, writeMQTTSpec, writeHTTPSpec, writeKafkaSpec, writeSQLSpec,
		taskSpec, callSpec, resendSpec,
	}
}

var rateSetting = operator.Setting{Name: "rate", Default: "as fast as possible", Doc: "The most records a second. It does not change results."}
