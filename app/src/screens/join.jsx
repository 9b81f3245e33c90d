// Joining with an invitation's link or QR code.

import { mdiArrowRightBold, mdiQrcodeScan } from "@mdi/js";
import { transfer } from "comlink";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { isIosBrowser } from "../browser-support.js";
import { Button, Field, Notice, SpeechButton } from "../components/controls.jsx";
import { ReportKindImage } from "../components/images.jsx";
import { Screen } from "../components/layout.jsx";
import { EvictionNotice, StrandedItemNotices } from "../components/notices.jsx";
import { getReportKinds } from "../components/report-kinds.js";
import { describeError } from "../error-messages.js";
import { t } from "../i18n.js";
import { startWorker } from "../photos/worker-client.js";
import { requestBackgroundCapabilities } from "../pwa.js";
import { errorMessage, navigateTo, state } from "../state.js";
import { Cookie, deleteCookie } from "../storage/cookies.js";
import { HttpStatus } from "../sync/api.js";
import { parseInvitationCode, redeemInvitation } from "../sync/authentication.js";
import { syncNow } from "../sync/scheduler.js";
import { IosInstallSteps } from "./ios-install.jsx";
import { LanguageSelector } from "./settings.jsx";

const SCAN_INTERVAL_MS = 200;
const MAX_LINK_LENGTH = 500;

/** The screen at `#join/<code>`. Without `code`, it asks for an invitation. */
export function JoinScreen({ code }) {
  const { account } = state.value;
  const introduction = t("Send photos of your crops, and get an expert’s answer.");
  return (
    <Screen title={t("Welcome")} backPath={account ? "" : undefined}>
      {!account && <StrandedItemNotices />}
      <div class="illustrations">
        {Object.keys(getReportKinds()).map((kind) => (
          <ReportKindImage kind={kind} />
        ))}
      </div>
      <p class="lead">{introduction}</p>
      <SpeechButton text={introduction} />
      <LanguageSelector />
      {account && !account.signedOut && (
        <Notice variant="warning">
          {t(
            "%1 uses this phone now. If someone else joins, %1 will need a new invitation.",
            account.person.name,
          )}
        </Notice>
      )}
      {code ? <JoinAction code={code} /> : <InvitationInput />}
    </Screen>
  );
}

function JoinAction({ code }) {
  const { account, outbox, otherOutboxes } = state.value;
  // Only this browser can send the items that it holds.
  const hasUnsentItems = (account ? outbox : otherOutboxes).length > 0;
  const [needsInstall, setNeedsInstall] = useState(isIosBrowser() && !hasUnsentItems);
  const [isSpent, setSpent] = useState(false);
  if (needsInstall) {
    return <IosInstallSteps code={code} onSkip={() => setNeedsInstall(false)} />;
  }
  if (isSpent) {
    return <InvitationInput />;
  }
  return (
    <>
      <EvictionNotice />
      <JoinButton code={code} onSpent={() => setSpent(true)} />
    </>
  );
}

function JoinButton({ code, onSpent }) {
  const [isBusy, setBusy] = useState(false);

  async function submitInvitation() {
    setBusy(true);
    try {
      await redeemInvitation(code);
      requestBackgroundCapabilities();
      syncNow();
      navigateTo("");
    } catch (error) {
      errorMessage.value = describeError(error);
      setBusy(false);
      if (error.status === HttpStatus.GONE) {
        deleteCookie(Cookie.INVITATION);
        onSpent();
      }
    }
  }

  return (
    <div class="action-bar">
      <Button class="primary" icon={mdiArrowRightBold} disabled={isBusy} onClick={submitInvitation}>
        {t("Start")}
      </Button>
    </div>
  );
}

function openInvitationLink(text) {
  const code = parseInvitationCode(text);
  if (code) {
    navigateTo(`join/${code}`);
  } else {
    errorMessage.value = t("This is not an invitation from this cooperative.");
  }
}

function InvitationInput() {
  const [isScanning, setScanning] = useState(false);
  const stopScanning = useCallback(() => setScanning(false), []);
  return (
    <>
      {isScanning ? (
        <QrScanner onCameraError={stopScanning} />
      ) : (
        <Button class="primary" icon={mdiQrcodeScan} onClick={() => setScanning(true)}>
          {t("Scan your invitation")}
        </Button>
      )}
      <Field
        label={t("Or paste its link here")}
        maxLength={MAX_LINK_LENGTH}
        inputMode="url"
        onChange={(event) => openInvitationLink(event.target.value)}
      />
    </>
  );
}

function stopStream(stream) {
  for (const track of stream.getTracks()) {
    track.stop();
  }
}

function QrScanner({ onCameraError }) {
  const videoRef = useRef();
  useEffect(() => {
    const worker = startWorker(QR_WORKER_URL);
    const video = videoRef.current;
    const streamPromise = navigator.mediaDevices.getUserMedia({
      video: { facingMode: "environment" },
    });

    async function scanFrame() {
      try {
        const frame = await createImageBitmap(video);
        const text = await worker.invoke((decodeFrame) => decodeFrame(transfer(frame, [frame])));
        openInvitationLink(text);
      } catch {
        // The video has no frame yet, or the frame has no QR code.
      }
      if (video.isConnected) {
        setTimeout(scanFrame, SCAN_INTERVAL_MS);
      }
    }

    function startScanning(stream) {
      video.srcObject = stream;
      scanFrame();
    }

    function reportCameraError() {
      errorMessage.value = t("The camera did not open. Allow it, or open the invitation’s link.");
      onCameraError();
    }

    streamPromise.then(startScanning, reportCameraError);
    video.scrollIntoView({ block: "center" });
    return () => {
      worker.terminate();
      streamPromise.then(stopStream, () => {});
    };
  }, [onCameraError]);
  return <video ref={videoRef} autoplay muted playsInline aria-label={t("Scan your invitation")} />;
}
