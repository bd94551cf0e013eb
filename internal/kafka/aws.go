package kafka

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/twmb/franz-go/pkg/sasl"
	mskiam "github.com/twmb/franz-go/pkg/sasl/aws"

	"github.com/millrace-cdc/millrace/plugin"
)

const (
	iamPackage      = "software.amazon.msk.auth.iam."
	iamModule       = iamPackage + "IAMLoginModule"
	iamHandler      = iamPackage + "IAMClientCallbackHandler"
	iamOAuthHandler = iamPackage + "IAMOAuthBearerLoginCallbackHandler"
)

// awsLogin finds credentials for Amazon MSK by the AWS SDK's default chain and
// the JAAS options of Amazon's login module.
type awsLogin struct {
	options                              []func(*config.LoadOptions) error
	role, session, externalID, stsRegion string

	mu     sync.Mutex
	loaded *aws.Config
}

func newAWSLogin(o *plugin.Options, entry *jaasEntry) *awsLogin {
	a := &awsLogin{
		role:       entry.take("awsRoleArn"),
		session:    cmp.Or(entry.take("awsRoleSessionName"), "millrace"),
		externalID: entry.take("awsRoleExternalId"),
		stsRegion:  entry.take("awsStsRegion"),
		options:    []func(*config.LoadOptions) error{config.WithSharedConfigProfile(entry.take("awsProfileName")), config.WithCredentialsCacheOptions(renewEarly)},
	}
	if id, secret := entry.take("awsRoleAccessKeyId"), entry.take("awsRoleSecretAccessKey"); id != "" || secret != "" {
		if id == "" || secret == "" || a.role == "" {
			o.Fault(jaasKey, "needs awsRoleAccessKeyId, awsRoleSecretAccessKey and awsRoleArn together")
		}
		a.options = append(a.options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(id, secret, entry.take("awsRoleSessionToken"))))
	}
	if retries, err := strconv.Atoi(entry.take("awsMaxRetries")); err == nil {
		a.options = append(a.options, config.WithRetryMaxAttempts(retries+1))
	}
	return a
}

// renewEarly keeps a session from starting on credentials that are about to end it.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = 5 * time.Minute }

// config loads the AWS configuration at the first login, since parsing options does no I/O.
func (a *awsLogin) config(ctx context.Context) (*aws.Config, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.loaded != nil {
		return a.loaded, nil
	}
	loaded, err := config.LoadDefaultConfig(ctx, a.options...)
	if err != nil {
		return nil, err
	}
	if a.role != "" {
		client := sts.NewFromConfig(loaded, func(o *sts.Options) { o.Region = cmp.Or(a.stsRegion, o.Region, "aws-global") })
		loaded.Credentials = aws.NewCredentialsCache(stscreds.NewAssumeRoleProvider(client, a.role, func(o *stscreds.AssumeRoleOptions) {
			o.RoleSessionName = a.session
			if a.externalID != "" {
				o.ExternalID = &a.externalID
			}
		}), renewEarly)
	}
	a.loaded = &loaded
	return a.loaded, nil
}

func (a *awsLogin) credentials(ctx context.Context) (found aws.Credentials, region string, err error) {
	loaded, err := a.config(ctx)
	if err == nil {
		found, err = loaded.Credentials.Retrieve(ctx)
	}
	if err != nil {
		return found, "", fmt.Errorf("no AWS credentials: %w", err)
	}
	return found, loaded.Region, nil
}

func withIAM(o *plugin.Options, entry *jaasEntry) sasl.Mechanism {
	a := newAWSLogin(o, entry)
	return mskiam.ManagedStreamingIAM(func(ctx context.Context) (mskiam.Auth, error) {
		found, _, err := a.credentials(ctx)
		return mskiam.Auth{AccessKey: found.AccessKeyID, SecretKey: found.SecretAccessKey, SessionToken: found.SessionToken, UserAgent: "millrace"}, err
	})
}

// token returns what MSK takes as an OAUTHBEARER token: a presigned URL, which nobody requests.
func (a *awsLogin) token(ctx context.Context) (string, error) {
	found, region, err := a.credentials(ctx)
	if err != nil {
		return "", err
	}
	if region == "" {
		return "", errors.New("the AWS region is unknown; set AWS_REGION")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "https://kafka."+region+".amazonaws.com/?Action=kafka-cluster%3AConnect&X-Amz-Expires=900", nil)
	if err != nil {
		return "", err
	}
	noBody := sha256.Sum256(nil)
	signed, _, err := v4.NewSigner().PresignHTTP(ctx, found, request, hex.EncodeToString(noBody[:]), "kafka-cluster", region, time.Now())
	return base64.RawURLEncoding.EncodeToString([]byte(signed + "&User-Agent=millrace")), err
}
