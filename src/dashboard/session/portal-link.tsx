import { type ReactNode, useState } from "react";
import { DAY, HOUR, SECOND } from "../../domain/duration.ts";
import { call } from "../api/client.ts";
import type { CreatedToken } from "../api/types.ts";
import { Copyable } from "../ui/copy.tsx";
import { Dialog, FormDialog, Opener } from "../ui/dialog.tsx";
import { Input, Select, textOf } from "../ui/fields.tsx";
import { Exact } from "../ui/time.tsx";

function createToken(form: FormData): Promise<CreatedToken> {
  return call("POST", "/tokens", {
    tenant: textOf(form, "tenant"),
    expires_in_seconds: Number(form.get("lifetime")) / SECOND,
    return_url: textOf(form, "return_url"),
  });
}

function PortalLink({ tenant, onClose }: { tenant: string | undefined; onClose(): void }): ReactNode {
  const [created, setCreated] = useState<CreatedToken>();
  if (created?.portal_url && created.expires_at) {
    return (
      <Dialog title={`Portal link for ${created.tenant}`} onClose={onClose}>
        <p className="muted">
          Copy it now: it is not shown again. It works until <Exact time={created.expires_at} />.
        </p>
        <Copyable text={created.portal_url} what="the link" />
        <div className="row dialog-actions">
          <a className="button primary" href={created.portal_url} target="_blank" rel="noreferrer">
            Open the portal
          </a>
        </div>
      </Dialog>
    );
  }
  return (
    <FormDialog
      title="Make a portal link"
      submit="Make link"
      action={createToken}
      onDone={setCreated}
      onClose={onClose}
    >
      <p className="muted">Whoever has the link can manage one tenant's endpoints, and read its events and secrets.</p>
      <Input label="Tenant" name="tenant" required defaultValue={tenant} />
      <Select label="Expires after" name="lifetime" defaultValue={DAY}>
        <option value={HOUR}>1 hour</option>
        <option value={DAY}>1 day</option>
        <option value={7 * DAY}>7 days</option>
        <option value={30 * DAY}>30 days</option>
      </Select>
      <Input
        label="Return URL"
        name="return_url"
        inputMode="url"
        hint="Optional. The page of yours that an expired link leads back to."
      />
    </FormDialog>
  );
}

export function PortalLinkButton({ tenant }: { tenant: string | undefined }): ReactNode {
  return <Opener label="Portal link">{(close) => <PortalLink tenant={tenant} onClose={close} />}</Opener>;
}
