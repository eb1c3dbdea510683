# Each job calls the make targets that developers use. A tag vX.Y.Z publishes to this project's registries.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: &release $CI_COMMIT_TAG =~ /^v\d+\.\d+\.\d+$/

stages: [check, build, publish]

variables:
  IMAGE: $CI_REGISTRY_IMAGE
  TAG: $CI_COMMIT_TAG

default:
  image: python:3.11-bookworm
  interruptible: true

.docker:
  image: docker:28
  services: [docker:28-dind]
  variables: {DOCKER_TLS_CERTDIR: /certs}
  before_script: [apk add --no-cache make]

lint:
  stage: check
  script: [make lint]

test:
  stage: check
  script: [make test]

test-real:
  stage: check
  cache: {key: programs-and-models, paths: [.cache]}
  script: [.ci/packages, make test-real, make chaos-short]

dist:
  stage: build
  script: [make dist]
  artifacts: {paths: [dist]}

build-image:
  extends: .docker
  stage: build
  script: [make image]

publish-image:
  extends: .docker
  stage: publish
  interruptible: false
  rules: [{if: *release}]
  script:
    - echo "$CI_REGISTRY_PASSWORD" | docker login --username "$CI_REGISTRY_USER" --password-stdin "$CI_REGISTRY"
    - make publish-image

publish:
  stage: publish
  needs: [publish-image]
  interruptible: false
  rules: [{if: *release}]
  variables:
    UV_PUBLISH_URL: $CI_API_V4_URL/projects/$CI_PROJECT_ID/packages/pypi
    UV_PUBLISH_USERNAME: gitlab-ci-token
    UV_PUBLISH_PASSWORD: $CI_JOB_TOKEN
  script:
    - make install
    - helm=$(.venv/bin/python -m scripts.parts.programs helm)
    - echo "$CI_REGISTRY_PASSWORD" | "$helm" registry login --username "$CI_REGISTRY_USER" --password-stdin "$CI_REGISTRY"
    - make publish
