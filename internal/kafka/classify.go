package kafka

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/millrace-cdc/millrace/plugin"
)

// Classify marks an error of a Kafka client. It is fatal if Kafka has rejected
// the request for good or records are gone, and otherwise an outage. An error
// that has a class keeps it.
func Classify(err error) error {
	if plugin.ClassOf(err, plugin.ClassFatal) == plugin.ClassOf(err, plugin.ClassOutage) {
		return err
	}
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	code, coded := errors.AsType[*kerr.Error](err)
	if lost || errors.Is(err, kgo.ErrMaxDecompress) || coded && !mayPass(code) {
		return plugin.Fatal(err)
	}
	return plugin.Outage(err)
}

// mayPass reports whether the same work can succeed later, if only on a new client.
func mayPass(code *kerr.Error) bool {
	switch code {
	case kerr.TopicAuthorizationFailed, kerr.GroupAuthorizationFailed, kerr.ClusterAuthorizationFailed,
		kerr.TransactionalIDAuthorizationFailed, kerr.DelegationTokenExpired:
		return true // rights can be restored
	case kerr.RebalanceInProgress, kerr.IllegalGeneration, kerr.UnknownMemberID, kerr.MemberIDRequired,
		kerr.FencedMemberEpoch, kerr.StaleMemberEpoch, kerr.UnreleasedInstanceID, kerr.GroupMaxSizeReached:
		return true // the member joins again
	case kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID, kerr.InvalidProducerIDMapping, kerr.TransactionAbortable:
		return true // a new producer starts from the stored position
	case kerr.ProducerFenced, kerr.InvalidProducerEpoch, kerr.InvalidTxnState, kerr.OperationNotAttempted, kerr.ConcurrentTransactions, kerr.TransactionCoordinatorFenced:
		return true // the transaction timed out or was fenced; the task starts again if it is still this worker's
	case kerr.UnknownServerError, kerr.BrokerNotAvailable, kerr.RebootstrapRequired:
		return true
	}
	return code.Retriable || isLoginCode(code)
}

func isLoginCode(code *kerr.Error) bool {
	return code == kerr.SaslAuthenticationFailed || code == kerr.UnsupportedSaslMechanism || code == kerr.IllegalSaslState
}

// isRefusal reports whether err is a broker's answer to the request itself.
func isRefusal(err error) bool {
	_, lost := errors.AsType[*kgo.ErrDataLoss](err)
	code, coded := errors.AsType[*kerr.Error](err)
	return lost || coded && !isLoginCode(code)
}
